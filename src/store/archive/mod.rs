//! Records an episode's traffic as WARC, and replays it in place of the network. It knows no browser.

mod bodies;
mod exchange;
mod headers;
mod replay;
mod secrets;
mod session;
mod timeline;
mod warc;

use std::path::PathBuf;

pub use bodies::BodyStore;
pub use exchange::{
    Delivery, Ending, HttpExchange, HttpRequest, HttpResponse, Part, PartKind, RequestTiming, ResponseGap,
};
pub use headers::Headers;
pub use replay::{
    Answer, ArchiveUsage, Playback, ReplayOptions, ReplayPace, RequestNormalizer, StreamEvent, StreamPlayer,
};
pub use secrets::{MaskedArchive, collect_secrets};
pub use session::ArchiveSession;
pub use timeline::{AnimationTimes, CheckpointKind, Tick};
pub use warc::{PortableWarc, RecordPlace, WarcReader};

/// A larger body reaches the page, but is not recorded.
pub const MAX_BODY_BYTES: usize = 20 << 20;

/// Where one episode's archive is.
#[derive(Debug, Clone)]
pub struct Archive {
    /// The WARC file.
    pub path: PathBuf,
    /// The bodies that the file names by their digests.
    pub bodies: BodyStore,
}
