//! Writes the files of a WACZ 1.1.1 package: one WARC file, its index, the list of pages, and their hashes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{cdx, open_archive, recorded_episodes};
use crate::store::archive::PortableWarc;
use crate::store::trace::{Episode, Run};
use crate::text::digest_of_files;
use crate::tools::exchange::file_io::{write_file, write_json};
use crate::tools::exchange::notes;

const WARC_NAME: &str = "data.warc.gz";
const WARC_PATH: &str = "archive/data.warc.gz";
const INDEX_PATH: &str = "indexes/index.cdx";
const PAGES_PATH: &str = "pages/pages.jsonl";
const PACKAGE_PATH: &str = "datapackage.json";

/// Fills the folder, of which the package is a zip.
pub fn write(run: &Run, only: &[String], folder: &Path) -> Result<Vec<String>> {
    let episodes = recorded_episodes(run, only)?;
    let warc_path = folder.join(WARC_PATH);
    let cannot_write = || format!("cannot write {}", warc_path.display());
    write_file(&warc_path, [])?;
    let mut warc = PortableWarc::new(BufWriter::new(File::create(&warc_path)?)).with_context(cannot_write)?;
    let mut index = Vec::new();
    let mut pages = vec![json!({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"})];
    let mut socket_count = 0;
    for episode in &episodes {
        let mut titles = titles_by_address(run, episode)?;
        for exchange in open_archive(run, episode)?.exchanges() {
            let exchange = exchange?;
            // The format has no place for a WebSocket, and a 304 would hide the response that it confirms.
            socket_count += usize::from(exchange.request.is_websocket());
            let Some(response) =
                exchange.response.as_ref().ok().filter(|response| ![101, 304].contains(&response.status))
            else {
                continue;
            };
            let place = warc.add(&exchange, response).with_context(cannot_write)?;
            index.extend(cdx::line(&exchange, response, &place, WARC_NAME));
            let is_page = exchange.request.method == "GET" && response.status < 300;
            if let Some((url, title)) = titles.extract_if(.., |(url, _)| is_page && *url == exchange.request.url).next()
            {
                let id = format!("{}-{}", episode.id().name(), exchange.timing.order);
                pages.push(json!({"id": id, "url": url, "ts": format!("{:.3}", exchange.timing.date), "title": title}));
            }
        }
    }
    warc.into_inner().flush().with_context(cannot_write)?;
    index.sort();
    write_file(&folder.join(INDEX_PATH), index.concat())?;
    write_file(&folder.join(PAGES_PATH), String::from_iter(pages.iter().map(|page| format!("{page}\n"))))?;
    write_package(run, folder)?;
    let sockets =
        (socket_count, format!("WebSockets that are left out, because WACZ cannot hold them: {socket_count}."));
    Ok([vec![notes::episodes_written(episodes.len(), run)], notes::nonzero([sockets])].concat())
}

/// Returns the address of each page that the agent saw, with a title that names the episode.
fn titles_by_address(run: &Run, episode: &Episode) -> Result<Vec<(String, String)>> {
    let steps = run.steps(&episode.id())?;
    let observations = steps.iter().map(|step| &step.observation).chain(&episode.last);
    let seen = observations.map(|seen| (seen.url.as_str(), seen.title.as_str()));
    // An application may have changed its address before the agent first saw it.
    let start = episode.task.brief.start_url.iter().map(|url| (url.as_str(), episode.task.brief.instruction.as_str()));
    let mut addresses = HashSet::new();
    let mut titles = Vec::new();
    for (url, title) in seen.chain(start) {
        let url = url.split('#').next().unwrap_or(url);
        if addresses.insert(url) {
            titles.push((url.to_owned(), format!("{}: {title}", episode.id().name())));
        }
    }
    Ok(titles)
}

fn write_package(run: &Run, folder: &Path) -> Result<()> {
    let hash = |path: &str| digest_of_files(&[folder.join(path)]).map(|digest| format!("sha256:{digest}"));
    let resource = |path: &str| -> Result<Value> {
        let bytes = fs::metadata(folder.join(path))?.len();
        Ok(json!({"name": path.rsplit('/').next(), "path": path, "hash": hash(path)?, "bytes": bytes}))
    };
    let package = json!({
        "profile": "data-package",
        "wacz_version": "1.1.1",
        "title": run.name(),
        "created": format!("{:.0}", Timestamp::now()),
        "software": format!("gilnun {}", env!("CARGO_PKG_VERSION")),
        "resources": [resource(PAGES_PATH)?, resource(WARC_PATH)?, resource(INDEX_PATH)?],
    });
    write_json(&folder.join(PACKAGE_PATH), &package)?;
    write_json(&folder.join("datapackage-digest.json"), &json!({"path": PACKAGE_PATH, "hash": hash(PACKAGE_PATH)?}))
}
