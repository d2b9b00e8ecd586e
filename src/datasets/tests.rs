//! These tests read task files from bytes in memory. They use no network and write no file.

use jiff::civil::date;
use unicode_normalization::UnicodeNormalization;

use super::{Suite, TaskFilter};
use crate::domain::task::{Shard, Task};
use crate::text::fuzz;

const CSV: &str = "task_id,instruction,start_url,task_level,task_type\n\
    k1,\"똠방각하 공연을 찾고, 가격을 알려 줘\",https://www.example.com/,easy,\"검색, 예약\"\n\
    k2,부산행 첫차 시간,https://rail.example.com/a?b=1,hard,검색\n";

const JSON: &str = r#"[
  {"task_id": "k1", "instruction": "똠방각하 공연을 찾고, 가격을 알려 줘", "start_url": "https://www.example.com/",
   "task_level": "easy", "task_type": ["검색", "예약"]},
  {"task_id": "k2", "instruction": "부산행 첫차 시간", "start_url": "https://rail.example.com/a?b=1",
   "task_level": "hard", "task_type": ["검색"]}
]"#;

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Task>, String> {
    Suite::parse("t", "t.csv", bytes.as_ref()).map(|suite| suite.tasks).map_err(|error| format!("{error:#}"))
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn a_ko_bench_record_is_read_whole() {
    let task = &read(JSON).unwrap()[0];
    assert_eq!(task.id, "k1");
    assert_eq!(task.level.as_deref(), Some("easy"));
    assert_eq!(task.brief.instruction, "똠방각하 공연을 찾고, 가격을 알려 줘");
    assert_eq!(task.brief.start_url.as_ref().unwrap().as_str(), "https://www.example.com/");
    assert_eq!(task.types, ["검색", "예약"]);
}

#[test]
fn an_online_mind2web_record_is_read_whole() {
    let record = r#"{"task_id": 7, "confirmed_task": "Find a store.", "website": "example.com",
        "reference_length": 6, "level": "medium"}"#;
    let task = &read(record).unwrap()[0];
    assert_eq!(task.id, "7");
    assert_eq!(task.brief.instruction, "Find a store.");
    assert_eq!(task.brief.start_url.as_ref().unwrap().as_str(), "https://example.com/");
    assert_eq!(task.rubric.reference_length, Some(6));
}

#[test]
fn every_way_of_saving_gives_the_same_tasks() {
    let expected = read(JSON).unwrap();
    // The commas inside cells are followed by a space, and stay as they are.
    let with_delimiter = |delimiter: &str| CSV.replace(", ", "\0").replace(',', delimiter).replace('\0', ", ");
    let lines = expected.iter().map(|task| serde_json::to_string(task).unwrap() + "\n\n").collect::<String>();
    let variants: [(&str, Vec<u8>); 15] = [
        ("csv", CSV.into()),
        ("json lines of our own output", lines.into()),
        ("wrapped", format!("{{\"version\": 1, \"tasks\": {JSON}}}").into()),
        ("bom and crlf", format!("\u{feff}{}", CSV.replace('\n', "\r\n")).into()),
        ("json with bom", format!("\u{feff}{JSON}").into()),
        ("cp949", encoding_rs::EUC_KR.encode(CSV).0.into()),
        ("excel's unicode text", utf16(&with_delimiter("\t"), u16::to_le_bytes)),
        ("utf-16 big-endian", utf16(JSON, u16::to_be_bytes)),
        ("semicolons", format!("sep=;\n{}", with_delimiter(";")).into()),
        (
            "header case",
            CSV.replace("task_id", " Task ID").replace("start_url", "StartURL").replace("easy", "Easy").into(),
        ),
        (
            "title and blank rows",
            format!("[붙임] 과제 목록,,,,\n\n{}\n,,,,\n", CSV.replace("\nk2", "\n,,,,\nk2")).into(),
        ),
        ("decomposed", CSV.nfd().collect::<String>().into()),
        ("no scheme", CSV.replace("https://", "").into()),
        ("pandas list", CSV.replace("검색, 예약", "['검색', '예약']").into()),
        ("extra columns", CSV.replace("task_type\n", "task_type,비고,\n").into()),
    ];
    for (name, bytes) in variants {
        assert_eq!(read(bytes).as_ref(), Ok(&expected), "{name}");
    }
}

#[test]
fn an_error_names_its_file_line_and_cause() {
    let western = encoding_rs::WINDOWS_1252.encode("id,instruction,website\n1,Find Joe’s store,a.com\n").0.into_owned();
    let faulty: [(Vec<u8>, usize, &str); 14] = [
        (CSV.replace("k2", "k1").into(), 3, "also on line 2"),
        (JSON.replace("k2", "k1").into(), 4, "also on line 2"),
        (format!("\n\n{}", CSV.replace("\nk2,부산행 첫차 시간", "\n\nk2,")).into(), 6, "instruction is missing"),
        (JSON.replace("\"start_url\": \"https://rail", "\"url\": \"https://rail").into(), 4, "start_url is missing"),
        (JSON.replace("\"hard\",", "\"hard\", \"level\": \"easy\",").into(), 4, "they differ"),
        (JSON.replace("\"hard\",", "\"hard\", \"task_id\": \"k3\",").into(), 4, "they differ"),
        (JSON.replace("\"hard\",", "\"hard\"").into(), 5, "not valid JSON"),
        (
            JSON.replace("\"hard\",", r#""hard", "check": {"on": "url", "contain": "a"},"#).into(),
            4,
            "unknown field `contain`",
        ),
        (CSV.replace("https://rail.example.com", "file://").into(), 3, "not an http"),
        (CSV.replace("\"검색, 예약\"", "검색, 예약").into(), 2, "6 cells under 5 columns"),
        (CSV.replace("예약\"", "예약").into(), 2, "quote opens here"),
        (CSV.replace("k2", "1.23457E+17").into(), 3, "rounded by a spreadsheet"),
        ("번호,과제,주소\n1,가,a.com\n".into(), 1, "no header row"),
        (western, 2, "save it as UTF-8"),
    ];
    for (bytes, line, cause) in faulty {
        let error = read(bytes).unwrap_err();
        assert!(error.starts_with(&format!("t.csv, line {line}: ")) && error.contains(cause), "{cause}: {error}");
    }
    for empty in ["", "[]", "task_id,instruction,start_url\n"] {
        assert_eq!(read(empty).unwrap_err(), "t.csv: it holds no tasks");
    }
}

const QUESTIONS: &str = concat!(
    r#"{"problem": "바닷가 언덕의\n절은?", "answer": "낙산사", "type": "parallel", "category": "교통/장소/지역"}"#,
    "\n",
    r#"{"problem": "몇 해인가?", "answer": 2006, "type": "multi-hop", "checklist": "첫째\n둘째", "#,
    r#""expected_chain": "[{\"sources\": []}]"}"#,
);

#[test]
fn a_question_keeps_its_id_through_any_order_and_way_of_saving() {
    let tasks = read(QUESTIONS).unwrap();
    assert!(tasks[0].is_question() && tasks[0].id != tasks[1].id);
    assert_eq!(tasks[0].category.as_deref(), Some("교통/장소/지역"));
    assert_eq!(tasks[1].rubric.answer.as_deref(), Some("2006"));
    let saved: String = "Answer,Problem\r\n2006,몇 해인가?\r\n고친 답,\"바닷가 언덕의\r\n절은? \"\r\n".nfd().collect();
    assert_eq!(Vec::from_iter(read(saved).unwrap().iter().map(|task| &task.id)), [&tasks[1].id, &tasks[0].id]);
    assert_eq!(read(serde_json::to_string(&tasks).unwrap()).as_ref(), Ok(&tasks));
}

#[test]
fn a_questions_notes_are_kept_in_any_shape() {
    let rubric = &read(QUESTIONS).unwrap()[1].rubric;
    assert_eq!(rubric.checklist, ["첫째", "둘째"]);
    assert!(rubric.expected_chain[0]["sources"].is_array());
    let odd =
        read(r#"{"problem": "가?", "answer": "나", "checklist": {"a": 1}, "expected_chain": "[{broken"}"#).unwrap();
    assert_eq!(odd[0].rubric.checklist.len(), 1);
    assert_eq!(odd[0].rubric.expected_chain.len(), 1);
}

#[test]
fn a_faulty_question_is_refused() {
    let first = QUESTIONS.lines().next().unwrap();
    let without_answer = r#"{"problem": "가?"}"#;
    let site_task = r#"{"id": 1, "instruction": "가", "website": "a.kr"}"#;
    let faulty = [(first, "also on line 1"), (without_answer, "answer is missing"), (site_task, "its own file")];
    for (second, cause) in faulty {
        let error = read(format!("{first}\n{second}")).unwrap_err();
        assert!(error.starts_with("t.csv, line 2: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn filters_narrow_together_and_refuse_what_no_task_has() {
    let tasks = read(JSON).unwrap();
    let ids =
        |filter: TaskFilter| filter.apply(&tasks).map(|kept| kept.into_iter().map(|task| task.id).collect::<Vec<_>>());
    assert_eq!(
        ids(TaskFilter { types: vec!["검색".into()], limit: Some(1), ..TaskFilter::default() }).unwrap(),
        ["k1"]
    );
    assert_eq!(
        ids(TaskFilter { types: vec!["검색".into()], levels: vec!["HARD".into()], ..TaskFilter::default() }).unwrap(),
        ["k2"]
    );
    assert!(ids(TaskFilter { ids: vec!["k1".into()], levels: vec!["hard".into()], ..TaskFilter::default() }).is_err());
    let error = ids(TaskFilter { levels: vec!["easy".into(), "medum".into()], ..TaskFilter::default() }).unwrap_err();
    assert_eq!(error.to_string(), "--level medum matches no task; the tasks have: easy, hard");
}

#[test]
fn a_damaged_file_is_refused_or_gives_tasks_that_can_be_saved_and_read_again() {
    let mut readable_count = 0;
    for text in fuzz::damaged(&[CSV, JSON, &CSV.replace(',', "\t")], 6000) {
        let Ok(tasks) = read(&text) else { continue };
        assert_eq!(read(serde_json::to_string(&tasks).unwrap()).as_ref(), Ok(&tasks), "{text:?}");
        readable_count += 1;
    }
    assert!((500..5500).contains(&readable_count), "{readable_count}");
}

#[test]
fn shards_have_each_task_once_and_keep_a_public_site_together() {
    let site = |n: usize| if n < 6 { "https://big.kr".to_owned() } else { format!("https://s{}.kr", n / 2) };
    let rows = String::from_iter((0..18).map(|n| format!("{n},과제,{}/{n}\n", site(n))));
    let suite = read(format!("task_id,instruction,start_url\n{rows}")).unwrap();
    let shard = |name: &str, chosen: usize| {
        let mut tasks = suite[..chosen].to_vec();
        name.parse::<Shard>().unwrap().retain_own(&mut tasks, &suite);
        Vec::from_iter(tasks.into_iter().map(|task| task.id)).join(" ")
    };
    assert_eq!(
        ["1/3", "2/3", "3/3"].map(|name| shard(name, 18)),
        ["0 1 2 3 4 5", "6 7 10 11 14 15", "8 9 12 13 16 17"]
    );
    assert_eq!(shard("2/3", 11), "6 7 10");
    assert!(["0/3", "4/3", "1", "1/0", "a/b"].iter().all(|name| name.parse::<Shard>().is_err()));
}

#[test]
fn an_unknown_field_that_would_decide_a_score_is_refused() {
    let site = |field: &str| read(format!(r#"{{"id": 1, "instruction": "가", "start_url": "a.kr", {field}}}"#));
    let question = |field: &str| read(format!(r#"{{"problem": "가?", "answer": "나", {field}}}"#));
    for name in ["answer", "check_contains", "Check URL", "eval", "expectedAnswer", "gold", "success_criteria", "정답"]
    {
        assert!(site(&format!(r#""{name}": "3,000원""#)).unwrap_err().contains("Write it as a check"), "{name}");
    }
    for name in ["answers", "answer2", "answer_aliases", "eval"] {
        assert!(question(&format!(r#""{name}": ["다"]"#)).unwrap_err().contains("would be ignored"), "{name}");
    }
    for name in ["image", "image_url", "options", "context"] {
        assert!(question(&format!(r#""{name}": "다""#)).unwrap_err().contains("would not be shown"), "{name}");
    }
    for note in
        [r#""비고": "가""#, r#""checked_by": "가""#, r#""answer_type": "수""#, r#""eval": """#, r#""url": "b.kr""#]
    {
        assert!(site(note).is_ok() && question(note).is_ok(), "{note}");
    }
    assert!(read("id,instruction,url,answer\n1,가,a.kr,나\n").unwrap_err().contains("rename it start_url"));
    let encrypted = read("problem,answer,canary\nq83vASNFZ4mrze8BI0VniQ==,3q2+7w==,do not train\n");
    assert!(encrypted.unwrap_err().contains("encrypted") && question(r#""canary": "do not train""#).is_ok());
}

#[test]
fn values_stay_as_typed_and_a_rounded_one_is_refused() {
    for typed in ["3.10", "12345678901234567890123", "1e3", "-0.50"] {
        let task = read(format!(r#"[{{"id": {typed}, "problem": "가?", "answer": {typed}}}]"#)).unwrap().remove(0);
        assert_eq!([task.id, task.rubric.answer.unwrap()], [typed; 2]);
    }
    assert!(read("problem,answer\nISBN은?,9.78894E+12\n").unwrap_err().contains("rounded by a spreadsheet"));
}

#[test]
fn dates_are_read_as_korean_sheets_write_them() {
    let today = |day: &str| {
        read(format!("id,instruction,start_url,today\n1,가,a.kr,{day}\n")).map(|tasks| tasks[0].brief.today)
    };
    let forms = [
        "2026. 5. 7",
        "2026. 5. 7.",
        "2026.05.07",
        "2026/05/07 (목)",
        "2026년 5월 7일 목요일",
        "2026-05-07 0:00",
        "2026-5-7 오전 12:00:00",
        "20260507",
    ];
    for day in forms {
        assert_eq!(today(day), Ok(Some(date(2026, 5, 7))), "{day}");
    }
    for unclear in ["5/7/2026", "26.5.7", "46149", "2026-02-30", "2026-05-071"] {
        assert!(today(unclear).unwrap_err().contains("year first"), "{unclear}");
    }
}
