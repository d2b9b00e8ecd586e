//! Tests that `--out` never replaces a file that gilnun did not write, or one of a run's own files.

use serde_json::json;

use crate::rig::*;

fn played() -> Rig {
    Rig::headless_shell().with_recording("labelled-run", |rig| {
        let rig = rig.one_task("<p>쪽", json!([]));
        rig.solve();
        rig.write("in.csv", "task,annotator,outcome\nt,A,1\n");
        rig.exec("import in.csv --into run").exits(0);
        rig
    })
}

#[test]
fn a_file_of_someone_elses_stays_as_it_is() {
    let rig = played();
    for (command, out, file) in [
        ("report run", "paper.md", "paper.md"),
        ("export run --format labels", "labels.xlsx", "labels.xlsx"),
        ("export run --format bundle", "shared.zip", "shared.zip"),
        ("export run --format gif", "t.gif", "t.gif"),
        ("export run --format atif", "notes", "notes/t/trajectory.json"),
        ("replay run", "other", "other/run.json"),
        ("run practice --model reference --limit 1", "theirs", "theirs/run.json"),
    ] {
        rig.write(file, r#"{"mine": true}"#);
        rig.exec(&format!("{command} --out {out}")).fails(2, &[out]);
        assert_eq!(rig.read(file), br#"{"mine": true}"#);
    }
}

#[test]
fn a_runs_own_files_stay_as_they_are() {
    let rig = played();
    let contents =
        || Vec::from_iter(files_under(&rig.out()).into_iter().map(|file| (std::fs::read(&file).unwrap(), file)));
    let before = contents();
    std::os::unix::fs::symlink("run/run.json", rig.folder.path().join("link.json")).unwrap();
    for out in ["run/run.json", "link.json", "run/episodes/t/episode.json", "run/episodes/t/verdicts/new.json"] {
        rig.exec(&format!("report run --out {out}")).exits(2);
    }
    rig.exec("export run --format labels --out run/spending.jsonl").exits(2);
    assert!(contents() == before);
}

#[test]
fn a_report_replaces_an_earlier_one_until_someone_edits_it() {
    let rig = played();
    for flags in ["", "--episodes"] {
        rig.exec(&format!("report run {flags} --out report.md")).exits(0);
    }
    let edited = [rig.read("report.md"), "내 해석".into()].concat();
    rig.write("report.md", &edited);
    rig.exec("report run --out report.md").fails(2, &["report.md"]);
    assert_eq!(rig.read("report.md"), edited);
}

#[test]
fn an_export_that_fails_leaves_nothing() {
    let rig = played();
    std::fs::remove_file(rig.trace("t").folder.join("screenshots/000.jpg")).unwrap();
    rig.write("out/.keep", "");
    for out in ["out/v2", "out/v2.zip"] {
        assert_ne!(rig.exec(&format!("export run --format online-mind2web-v2 --out {out}")).code, Some(0));
    }
    assert_eq!(std::fs::read_dir(rig.folder.path().join("out")).unwrap().count(), 1);
}
