//! Chooses the command-line flags with which Chromium is started.

use std::path::Path;

use crate::domain::settings::BrowserSettings;

const FIXED_FLAGS: &[&str] = &[
    "--remote-debugging-port=0",
    // Nothing is sent down the pipe. The browser ends when the pipe closes, even if this process is killed.
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    // Pages reach the network through the SOCKS proxy, which resolves names itself. Nothing else gets out.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-client-side-phishing-detection",
    "--disable-domain-reliability",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-field-trial-config",
    "--disable-features=AutofillServerCommunication,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,\
     MediaRouter,OptimizationHints,PaintHolding,Prerender2,Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    // Nothing may wait for a person, or change the page unasked.
    "--disable-popup-blocking",
    "--deny-permission-prompts",
    // Pages then ask for a file through a file input, which is the only chooser that can be answered.
    "--disable-blink-features=FileSystemAccessLocal",
    "--disable-hang-monitor",
    "--disable-prompt-on-repost",
    "--disable-auto-reload",
    "--disable-search-engine-choice-screen",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    // Every tab runs at full speed, and draws alike on every machine.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-smooth-scrolling",
    "--disable-checker-imaging",
    // With the first, a screenshot asks for the next frame directly, and does not first wait for a forced one. With the
    // second, what `back` shows does not depend on how long the agent has thought.
    "--enable-features=CDPScreenshotNewSurface,BackForwardCacheTimeToLiveControl:time_to_live_seconds/86400",
    // A person's browser has a back/forward cache and a mouse. A headless one says by default that it has neither.
    "--enable-bfcache",
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
    "--disable-gpu",
    "--force-color-profile=srgb",
    "--force-device-scale-factor=1",
    "--disable-dev-shm-usage",
    "--site-per-process",
];

pub fn for_settings(settings: &BrowserSettings, profile_folder: &Path) -> Vec<String> {
    let mut flags: Vec<String> = FIXED_FLAGS.iter().map(ToString::to_string).collect();
    if !settings.headed {
        flags.push("--headless".to_owned());
    }
    if let Some(user_agent) = &settings.user_agent {
        flags.push(format!("--user-agent={user_agent}"));
    }
    flags.push(format!("--lang={}", settings.region.locale));
    flags.push(format!("--accept-lang={}", settings.region.languages()));
    // Chromium cannot use its sandbox as root.
    if rustix::process::geteuid().is_root() {
        flags.push("--no-sandbox".to_owned());
    }
    flags.push(format!("--window-size={},{}", settings.viewport.width, settings.viewport.height));
    flags.push(format!("--user-data-dir={}", profile_folder.display()));
    flags
}
