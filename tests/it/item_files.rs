//! Tests how the files of offline benchmarks are downloaded and read.

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tar::EntryType;

use crate::items::CHOICES;
use crate::rig::*;

const SCREENSPOT: &str = "/datasets/KORMo-VL/Ko-Bench/resolve/main/screenspot_ko/screenspot_ko.tar.gz";

/// Lists a file with these boxes, each on a picture of 200 by 100.
fn with_boxes(field: &str, boxes: Value, flags: &str) -> CommandOutput {
    let rig = Rig::without_browser();
    rig.write("a.png", screen(200, 100, [0; 4]));
    let item = |each| json!({"task_id": "t", "image": "a.png", "instruction": "여기", field: each});
    rig.write_lines("items.jsonl", boxes.as_array().unwrap().iter().map(item).collect());
    rig.exec(&format!("tasks items.jsonl --json {flags}"))
}

fn first_box(listed: CommandOutput) -> [f64; 4] {
    let tasks = listed.json();
    ["x", "y", "width", "height"].map(|name| tasks[0]["key"]["boxes"][0][name].as_f64().unwrap())
}

#[test]
fn a_boxs_form_is_inferred_only_where_the_whole_file_allows_one() {
    let either = [10, 20, 30, 40];
    let corners = [150, 20, 190, 40];
    let sized = [150, 20, 10, 10];
    let as_corners = [10.0, 20.0, 20.0, 20.0];
    let as_sized = [10.0, 20.0, 30.0, 40.0];
    assert_eq!(first_box(with_boxes("gold_bbox", json!([either, corners]), "")), as_corners);
    assert_eq!(first_box(with_boxes("gold_bbox", json!([either, sized]), "--limit 1")), as_sized);
    for unclear in [json!([either]), json!([corners, sized])] {
        with_boxes("gold_bbox", unclear, "").fails(2, &["--bbox xyxy or --bbox xywh", "line 1"]);
    }
    assert_eq!(first_box(with_boxes("bbox", json!(["10,20,30,40"]), "--bbox xyxy")), as_corners);
    with_boxes("bbox", json!([either, sized]), "--bbox xyxy").fails(2, &["line 2", "ends before it begins"]);
    assert_eq!(first_box(with_boxes("bbox", json!([{"x": 10, "y": 20, "w": 30, "h": 40}]), "")), as_sized);
    assert_eq!(first_box(with_boxes("gold_bbox_norm", json!([[0.5, 0.5, 0.75, 1]]), "")), [100.0, 50.0, 50.0, 50.0]);
    with_boxes("gold_bbox_norm", json!([[500, 500, 750, 1000]]), "").fails(2, &["scale is unknown"]);
    with_boxes("bbox", json!([corners, [0, 0, 0, 0]]), "").fails(2, &["line 2", "missing or empty"]);
    with_boxes("bbox", json!([[1, 2, 3]]), "").fails(2, &["line 1", "four numbers"]);
    with_boxes("area", json!([either]), "").fails(2, &["layout is unknown", "task_id, image, instruction, area"]);
}

#[test]
fn steps_whose_fields_are_not_understood_are_refused() {
    let rig = Rig::without_browser();
    rig.write("a.png", screen(200, 100, [0; 4]));
    rig.write_lines("tasks.jsonl", json!([{"task_id": 7, "instruction": "표를 찾아 줘"}]));
    let listed = |action: Value, image: &str| {
        rig.write_lines(
            "steps.jsonl",
            json!([{"task_id": 7, "image": image, "url": "http://a.test/", "action_json": action}]),
        );
        rig.exec("tasks steps.jsonl --json")
    };
    let sized = [150, 20, 10, 10];
    assert_eq!(listed(json!({"type": "click", "bbox": sized}), "a.png").json()[0]["instruction"], "표를 찾아 줘");
    listed(json!({"op": "CLICK", "area": sized}), "a.png").fails(2, &["no scored step has a box", "op, area"]);
    listed(json!({"op": "TYPE", "words": "가", "bbox": sized}), "a.png").fails(2, &["no value to TYPE", "words"]);
    listed(json!({"op": "PINCH", "bbox": sized}), "a.png").fails(2, &["\"PINCH\" is unknown", "SELECT"]);
    listed(json!({"op": "CLICK", "bbox": sized}), "../a.png").fails(2, &["outside its folder"]);
    listed(json!({"op": "CLICK", "bbox": sized}), "없는-화면.png").fails(2, &["line 1", "없는-화면.png"]);

    let click = |field: &str, numbers| json!({"task_id": 7, "image": "a.png", "op": "CLICK", field: numbers});
    let mixed =
        [("bbox", json!(sized)), ("bbox", json!([-1, -1, -1, -1])), ("bbox_norm", json!([0.5, 0.5, 0.25, 0.5]))];
    rig.write_lines("steps.jsonl", mixed.into_iter().map(|(field, numbers)| click(field, numbers)).collect());
    let steps = rig.exec("tasks steps.jsonl --json").json();
    assert_eq!((&steps[1]["key"]["boxes"], &steps[2]["key"]["boxes"][0]["x"]), (&json!([]), &json!(100.0)));

    let step = json!({"task_id": 7, "step_index": 0, "image": "a.png", "op": "CLICK", "bbox": sized});
    rig.write_lines("steps.jsonl", json!([step, step]));
    assert_has(&rig.exec("tasks steps.jsonl").exits(0).stderr, &["task 7 has two steps with one number"]);
}

#[test]
fn options_may_be_columns_or_inside_the_question_and_a_damaged_picture_costs_only_its_items() {
    let rig = Rig::without_browser();
    rig.write("good.png", png(1));
    rig.write("bad.png", "not a picture");
    let inside = |image| {
        json!({
            "index": 5, "question": "<image> A와 B 중?\nOptions: A: 왼쪽, B: 오른쪽, C: 없음", "answer": "B", "image": image,
        })
    };
    let columns =
        json!({"question": "어느 쪽?", "choice_a": "왼쪽", "choice_b": "오른쪽", "answer": "B", "image": "good.png"});
    rig.write_lines(
        "val.jsonl",
        json!([inside("bad.png"), inside("bad.png"), inside("bad.png"), inside("good.png"), columns]),
    );
    rig.model.intercept(|_| Some(Model::completion("오른쪽입니다.", "stop")));
    assert_has(&rig.run_items("val.jsonl").exits(0).stdout, &["damaged file: 3"]);
    assert_eq!(rig.figures(), ["accuracy 0.4 of 5"]);
    std::fs::remove_file(rig.folder.path().join("bad.png")).unwrap();
    rig.run_items("val.jsonl --retry").fails(2, &["missing: 1", "bad.png"]);
    rig.write("bad.png", png(2));
    rig.run_items("val.jsonl --retry").exits(0);
    assert_eq!((rig.figures(), rig.model.calls().len()), (vec!["accuracy 1 of 5".to_owned()], 5));
}

#[test]
fn options_in_an_unknown_form_are_refused() {
    let rig = Rig::without_browser();
    rig.write("a.png", png(1));
    for (field, options) in
        [("option_a", json!("왼쪽")), ("options", json!("['왼쪽', '오른쪽']")), ("choices", json!([{"text": "왼쪽"}]))]
    {
        rig.write_lines(
            "val.jsonl",
            json!([{"question": "어느 쪽?", "answer": "A", "image": "a.png", field: options}]),
        );
        rig.exec("tasks val.jsonl").fails(2, &["options were not found", "item-1", field]);
    }
}

#[test]
fn screenspots_sources_are_platforms_whose_cells_weigh_the_same() {
    let rig = Rig::without_browser();
    rig.write("a.png", screen(200, 100, [0; 4]));
    let item = |(source, left): (&str, u32)| {
        json!({
            "image": "a.png", "instruction": "여기", "bbox_xywh": [left, 0, 20, 20], "data_source": source,
            "data_type": "icon",
        })
    };
    let items = [("ios", 0), ("shop", 0), ("forum", 50), ("tool", 50), ("gitlab", 50)];
    rig.write_lines("items.jsonl", items.into_iter().map(item).collect());
    rig.model.intercept(|_| Some(Model::completion(r#"{"action": "click", "x": 10, "y": 10}"#, "stop")));
    rig.run_items("items.jsonl").exits(0);
    // Mobile has 1 of 1, and the web 1 of 4.
    assert_eq!(rig.figures(), ["mean_of_cells 0.625 of 5", "accuracy 0.4 of 5"]);
}

fn tar_gz(entries: &[(&str, EntryType, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    for (name, kind, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, *content).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn screenspot(instruction: &str) -> Vec<u8> {
    let item =
        json!({"task_id": "t", "image": "images/a.png", "instruction": instruction, "gold_bbox": [150, 20, 190, 40]});
    tar_gz(&[
        ("screenspot_ko/samples.jsonl", EntryType::Regular, item.to_string().as_bytes()),
        ("screenspot_ko/images/a.png", EntryType::Regular, &screen(200, 100, [150, 20, 190, 40])),
    ])
}

/// Serves ranges, whatever `If-Range` says. With `stalls`, the download of the whole file stops after its first 100
/// bytes.
fn publish(rig: &Rig, file: Vec<u8>, etag: &'static str, stalls: bool) {
    rig.site.on(SCREENSPOT, move |request| {
        let from =
            request.header("range").strip_prefix("bytes=").map(|range| range.trim_end_matches('-').parse().unwrap());
        let page = |bytes: &[u8]| Page::bytes("application/gzip", bytes).header("etag", etag);
        match from {
            Some(from) => page(&file[from..])
                .status(206)
                .header("content-range", &format!("bytes {from}-{}/{}", file.len() - 1, file.len())),
            None if stalls => page(&file[..100]).never_ending(),
            None => page(&file),
        }
    });
}

fn download_in_part(rig: &Rig, flags: &str) {
    publish(rig, screenspot("처음"), "\"1\"", true);
    let _killed = ChildGuard::new(&mut rig.gilnun(&format!("tasks ko-screenspot {flags}")));
    let part = rig.folder.path().join("cache/suites/ko-screenspot/download/.screenspot_ko.tar.gz.part");
    wait_until("a part is on disk", || part.metadata().is_ok_and(|file| file.len() == 100));
}

#[test]
fn an_archive_is_downloaded_once_and_goes_on_where_it_broke_off_unless_it_has_changed() {
    let rig = Rig::without_browser();
    download_in_part(&rig, "");
    assert_has(
        &rig.run_items("ko-screenspot").exits(0).stderr,
        &["KORMo-VL", "CC BY 4.0", "Downloading screenspot_ko.tar.gz"],
    );
    rig.exec("tasks ko-screenspot").exits(0);
    assert_eq!(Vec::from_iter(rig.site.requests().iter().map(|request| request.header("range"))), ["", "bytes=100-"]);
    assert_eq!(rig.model.calls()[0].magenta(), Some((169, 29)));

    download_in_part(&rig, "--refresh");
    let first = |flags: &str| rig.exec(&format!("tasks ko-screenspot --json {flags}")).json()[0]["instruction"].take();
    publish(&rig, screenspot("고친 것"), "\"2\"", false);
    assert_eq!([first(""), first("--refresh")], ["처음", "고친 것"]);
}

#[test]
fn an_archive_that_reaches_outside_or_is_cut_short_is_refused_and_leaves_nothing() {
    let rig = Rig::without_browser();
    let whole = screenspot("여기");
    let faulty = [
        (tar_gz(&[("../../../escaped", EntryType::Regular, b"x")]), "outside its folder"),
        (tar_gz(&[("images", EntryType::Symlink, b"")]), "is a link"),
        (whole[..whole.len() - 6].to_vec(), "not a whole tar.gz"),
        (b"<h1>login</h1>".to_vec(), "not a whole tar.gz"),
    ];
    for (archive, cause) in faulty {
        rig.write("set.tar.gz", archive);
        rig.exec("tasks set.tar.gz").fails(2, &[cause]);
        assert_eq!(files_under(rig.folder.path()).len(), 1);
    }
    rig.write("set.tar.gz", whole);
    assert_eq!(rig.exec("tasks set.tar.gz --json").json()[0]["id"], "t");
}

#[test]
fn every_parquet_part_that_the_hub_lists_is_read() {
    let rig = Rig::without_browser();
    let table = "/api/datasets/NCSOFT/K-MMBench/parquet/default/dev";
    rig.site
        .on(table, move |_| Page::json(json!([0, 1].map(|part| format!("https://hub.example{table}/{part}.parquet")))));
    for part in [0, 1] {
        rig.site.on(&format!("{table}/{part}.parquet"), |_| Page::bytes("application/octet-stream", CHOICES));
    }
    let listed = rig.exec("tasks k-mmbench --json").exits(0);
    assert_has(&listed.stderr, &["CC BY-NC 4.0"]);
    assert_eq!(listed.json().as_array().unwrap().len(), 12);
}
