//! Tests that a run stores each body and each screenshot once, and stays whole when its parts are moved or damaged.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::rig::*;

const SCRIPT_BYTES: u64 = 2_000_000;

fn heavy_site() -> Rig {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = Vec::from_iter((0..SCRIPT_BYTES).map(|_| rng.u8(..)));
    let page = "<a href=done>끝</a><p id=size></p><script>
        fetch('data').then(reply => reply.arrayBuffer()).then(data => size.append(data.byteLength))</script>";
    Rig::headless_shell().page("/", page).page("/data", Page::bytes("application/octet-stream", noise)).tasks(
        ["a", "b", "c"],
        "{site}/",
        json!([click("끝")]),
    )
}

/// Returns the bytes and the number of the files whose path has this text. A file with several names counts once.
fn disk_use(rig: &Rig, part_of_path: &str) -> (u64, usize) {
    let files = files_under(rig.folder.path()).into_iter().filter(|path| path.to_string_lossy().contains(part_of_path));
    let sizes: HashMap<_, _> =
        files.map(|path| path.metadata().unwrap()).map(|file| (file.ino(), file.len())).collect();
    (sizes.values().sum(), sizes.len())
}

#[test]
fn episodes_and_replays_share_their_bodies_and_screenshots() {
    let rig = heavy_site();
    rig.solve_all("--jobs 1");
    rig.run("--jobs 1 --repeat 2").exits(0);
    let stored = disk_use(&rig, "/run/").0;
    assert!(stored < SCRIPT_BYTES * 5 / 4, "{stored}");
    assert_eq!(disk_use(&rig, "/screenshots/").1, 2);
    rig.replay();
    assert_eq!((disk_use(&rig, "/bodies/").1, disk_use(&rig, "/screenshots/").1), (1, 2));

    std::fs::remove_dir_all(rig.out()).unwrap();
    rig.exec("replay again --only b").exits(0);
}

#[test]
fn a_shard_and_a_bundle_of_one_task_have_the_bodies_that_they_need() {
    let rig = heavy_site();
    for shard in ["1", "2"] {
        rig.run(&format!("--shard {shard}/2 --out parts/shard-{shard}-of-2")).exits(0);
    }
    rig.exec("export parts --format bundle --out all.zip").exits(0);
    assert!((rig.read("all.zip").len() as u64) < SCRIPT_BYTES * 5 / 4);
    rig.exec("export parts --format bundle --only c --out one").exits(0);
    rig.exec("export parts --format bundle --only d --out none").fails(2, &["no finished episode of the task d"]);
    std::fs::remove_dir_all(rig.folder.path().join("parts")).unwrap();
    assert_has(&rig.exec("replay one").exits(0).stdout, &["1 of 1 episodes", "Misses: 0."]);
    assert_eq!(rig.exec("report one --json").json()[0]["planned"], 1);
}

#[test]
fn a_damaged_body_is_named_and_never_served_and_playing_again_mends_it() {
    let rig = heavy_site();
    rig.solve_all("");
    let body = files_under(&rig.out().join("bodies")).pop().unwrap();
    let whole = std::fs::read(&body).unwrap();
    std::fs::write(&body, &whole[..whole.len() / 2]).unwrap();
    let name = body.file_name().unwrap().to_str().unwrap();
    let output = rig.exec("replay run --only a --out torn").exits(1);
    assert_has(&output.stderr, &[name, "is damaged"]);
    assert_has(&output.stdout, &["Misses: 1. The first was GET", "/data"]);
    rig.run("--retry --only a").exits(0);
    rig.replay();
}
