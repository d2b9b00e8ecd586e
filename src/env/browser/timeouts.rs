//! The deadlines after which the browser layer gives up on a page.
//!
//! A run always uses the defaults. Tests shorten them, so that no test has to sit out a whole deadline.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// How long to wait for something that may never end.
///
/// It is parsed from `name=seconds,name=seconds`, where each name is a field. Other fields keep their defaults.
#[derive(Debug, Clone, PartialEq)]
pub struct Timeouts {
    /// The wait for a tab's next page to begin to arrive.
    pub navigation: Duration,
    /// The wait for the reply to a protocol call. The default is long enough for a heavy page on a loaded machine.
    pub call: Duration,
    /// The wait for a reply from a cross-site frame. An advert that hangs in its own process must not hold up the page.
    pub frame_call: Duration,
    /// After a call has timed out, the wait for a trivial script, which shows whether the page is frozen.
    pub liveness: Duration,
    /// The wait for data, a script, a style or a frame. A request that takes longer is treated as a long poll.
    pub request: Duration,
    /// The wait for an image or a font.
    pub image: Duration,
    /// The whole wait for a page to settle, counted from the action or from the arrival of the page that it led to.
    pub settle: Duration,
    /// The part of `settle` that timers and animations alone may use. It is shorter because adverts never stop them.
    pub animation: Duration,
    /// The wait for a heartbeat through the browser's own processes. After that, the machine has stalled.
    pub stall: Duration,
    /// How long an outage or a stall may leave a live site's pages idle. Sites end a session after 10 to 30 minutes.
    pub idle: Duration,
    /// The processor time for parsing one file.
    pub file: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            navigation: Duration::from_secs(30),
            call: Duration::from_secs(15),
            frame_call: Duration::from_secs(4),
            liveness: Duration::from_secs(2),
            request: Duration::from_secs(5),
            image: Duration::from_secs(2),
            settle: Duration::from_secs(7),
            animation: Duration::from_secs(4),
            stall: Duration::from_secs(5),
            idle: Duration::from_secs(300),
            file: Duration::from_secs(15),
        }
    }
}

impl FromStr for Timeouts {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut timeouts = Self::default();
        for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
            let (name, seconds) = pair.split_once('=').with_context(|| format!("write {pair:?} as NAME=SECONDS"))?;
            *timeouts.field(name.trim())? = parse_seconds(seconds.trim())?;
        }
        Ok(timeouts)
    }
}

impl Timeouts {
    fn field(&mut self, name: &str) -> Result<&mut Duration> {
        Ok(match name {
            "navigation" => &mut self.navigation,
            "call" => &mut self.call,
            "frame_call" => &mut self.frame_call,
            "liveness" => &mut self.liveness,
            "request" => &mut self.request,
            "image" => &mut self.image,
            "settle" => &mut self.settle,
            "animation" => &mut self.animation,
            "stall" => &mut self.stall,
            "idle" => &mut self.idle,
            "file" => &mut self.file,
            _ => bail!(
                "no timeout is named {name:?}; \
                 use navigation, call, frame_call, liveness, request, image, settle, animation, stall, idle or file"
            ),
        })
    }
}

fn parse_seconds(text: &str) -> Result<Duration> {
    /// A much longer timeout would overflow when it is added to the current time.
    const MAX_SECONDS: f64 = 86_400.0;
    match text.parse() {
        Ok(seconds) if seconds > 0.0 && seconds <= MAX_SECONDS => Ok(Duration::from_secs_f64(seconds)),
        _ => bail!("{text:?} is not a timeout; give a number of seconds above 0 and at most {MAX_SECONDS}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn named_timeouts_change_and_the_others_keep_their_defaults() {
        let expected =
            Timeouts { navigation: Duration::from_secs(2), call: Duration::from_millis(1500), ..Timeouts::default() };
        assert_eq!("navigation=2, call=1.5".parse::<Timeouts>().unwrap(), expected);
        assert_eq!("".parse::<Timeouts>().unwrap(), Timeouts::default());
    }

    #[test]
    fn an_unknown_name_or_a_bad_number_is_refused() {
        for text in ["navigation", "nap=1", "call=soon", "call=0", "call=-1", "call=NaN", "call=1e30"] {
            assert!(text.parse::<Timeouts>().is_err(), "{text}");
        }
    }
}
