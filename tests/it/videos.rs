//! Tests questions about videos, and the export of episodes as videos, with the real ffmpeg.

use std::process::Command;

use serde_json::{Value, json};

use crate::rig::*;

/// Writes `film.mp4`, which has 46 frames. They are black at first, grey from frame 20, and white from frame 33.
fn make_video(rig: &Rig) -> Vec<u8> {
    let source = "color=black:size=64x48:rate=10,format=gray,geq=lum='if(lt(N,20),0,if(lt(N,33),128,255))'";
    let flags = format!("-loglevel error -f lavfi -i {source} -frames:v 46 -pix_fmt yuv420p film.mp4");
    assert!(Command::new("ffmpeg").args(flags.split(' ')).current_dir(&rig.folder).status().unwrap().success());
    rig.read("film.mp4")
}

fn record(path: &str) -> Value {
    json!({
        "video_path": path, "keyframes": [{"frame": 5}, {"frame": 5}, {"frame": 99}], "Caption": "화면이 밝아진다",
        "MCQA": {"Question": "과제 <choice>", "Options": ["A. 검정", "B. 흰색"], "Correct Answer": "[[B]] 흰색"},
        "Reasoning": {"Question": "과제 <reasoning>", "Options": {"A": "밤", "B": "낮"}, "Correct Answer": "A. 밤"},
        "Conversation": {"User 1": "처음은?", "Assistant 1": "검정입니다", "User 2": "끝은?", "Assistant 2": "흰색입니다"},
    })
}

#[test]
fn frames_are_chosen_evenly_from_the_keyframes_or_by_change() {
    let rig = Rig::without_browser();
    make_video(&rig);
    rig.write_lines("website.jsonl", json!([record("film.mp4")]));
    let cases: [(_, &[usize]); 3] =
        [("even", &[0, 5, 10, 15, 20, 25, 30, 35, 40, 45]), ("annotated", &[5, 45]), ("change", &[0, 20, 33])];
    for (method, numbers) in cases {
        rig.exec(&format!(
            "run website.jsonl --only film-caption --frames {method} --out {method} {}",
            rig.model.flags()
        ))
        .exits(0);
        assert_eq!(rig.model.calls().last().unwrap().pictures, numbers.len());
        for (place, number) in numbers.iter().enumerate() {
            let frame = image::load_from_memory(
                &rig.read(&format!("{method}/episodes/film-caption/frames/{place}-{number}.jpg")),
            );
            let shade = usize::from(*number >= 20) + usize::from(*number >= 33);
            assert_eq!(usize::from(frame.unwrap().into_luma8()[(9, 9)].0[0] / 100), shade, "{method} {number}");
        }
    }
}

#[test]
fn a_video_whose_size_changes_gives_all_its_frames() {
    let rig = Rig::without_browser();
    let part = |size: &str| {
        let flags =
            format!("-loglevel error -f lavfi -i testsrc=size={size}:rate=10 -frames:v 20 -c:v mpeg2video -f mpegts -");
        Command::new("ffmpeg").args(flags.split(' ')).output().unwrap().stdout
    };
    rig.write("parts.ts", [part("64x48"), part("96x64")].concat());
    let joined = Command::new("ffmpeg")
        .args("-loglevel error -i parts.ts -c copy film.mkv".split(' '))
        .current_dir(&rig.folder)
        .output();
    assert!(joined.unwrap().status.success());
    rig.write_lines("website.jsonl", json!([record("film.mkv")]));
    rig.run_items("website.jsonl --only film-caption").exits(0);
    assert_eq!(rig.model.calls()[0].pictures, 10);

    let frames = files_under(&rig.folder.path().join("cache/frames"));
    std::fs::remove_file(frames.iter().find(|path| path.to_str().unwrap().contains("/0-")).unwrap()).unwrap();
    rig.exec(&format!("run website.jsonl --only film-caption --out again {}", rig.model.flags())).exits(0);
    assert_eq!(rig.model.calls()[1].pictures, 10, "a frame that the cache has lost is extracted again");
}

#[test]
fn a_videos_questions_are_scored_by_letter_or_rated_by_scenario_and_kind() {
    let rig = Rig::without_browser();
    let hub = "/datasets/ONE-Lab/GUI-World/resolve/main";
    for scenario in ["android", "IOS", "multi", "software", "website", "XR"] {
        let record = record(&format!("{scenario}/0.mp4"));
        let video = format!("{hub}/{scenario}/0.mp4");
        rig.site.on(&format!("{hub}/Annotation/benchmark/{scenario}.jsonl"), move |_| Page::json(record.clone()));
        rig.site.on(&video, |_| Page::bytes("video/mp4", "#EXTM3U\n#EXTINF:1,\n../XR/0.mp4\n"));
    }
    let video = make_video(&rig);
    rig.site.on(&format!("{hub}/IOS/0.mp4"), move |_| Page::bytes("video/mp4", video.clone()));
    let reply = json!({"Description": "A 화면", "Analysis": "정답은 A일까", "Answer": "B"});
    rig.model.intercept(move |_| Some(Model::completion(&format!("```json\n{reply}\n```"), "stop")));
    let judge = Model::replying(|call| json!({"rating": if call.text.contains("끝은?") { 5 } else { 2 }}).to_string());
    let judged = format!("--judge compat/org/judge --judge-url {}", judge.base());
    let mut command = rig.gilnun(&format!(
        "run gui-world --category ios --category xr --jobs 3 --out run {} {judged}",
        rig.model.flags()
    ));
    assert_has(
        &CommandOutput::of(command.env("JUDGE_API_KEY", KEY)).exits(0).stdout,
        &["damaged file: 5", "conversation"],
    );

    // Of the two choices on the video that is whole, one is right. Its three other answers got 2, 2 and 5,
    // and the three that were lost would have got at least 1.
    assert_eq!(rig.figures(), ["accuracy 0.25 of 4", "rating 2 of 6"]);
    let groups = rig.report()["items"]["groups"].take();
    let group = |name: &str| {
        let group = groups.as_array().unwrap().iter().find(|group| group["name"] == name).unwrap();
        &group["figures"][0]["value"]
    };
    assert_eq!(json!(["ios", "xr", "conversation"].map(group)), json!([0.5, null, 2.25]));
    assert_eq!(rig.site.requests().iter().filter(|request| request.path.ends_with(".mp4")).count(), 2);
    let second = rig.model.calls().into_iter().find(|call| call.text.contains("끝은?")).unwrap();
    assert_has(&second.body["messages"][1].to_string(), &["assistant", "검정입니다"]);
    assert_lacks(&rig.prompts().concat(), &["흰색입니다", "밝아진다"]);
    assert!(judge.calls().iter().all(|call| call.text.contains("answer: \"B\"") && !call.text.contains("A일까")));
}

#[test]
fn a_reply_with_no_answer_gets_the_lowest_rating_and_costs_the_judge_nothing() {
    let rig = Rig::without_browser();
    let judge = Model::replying(|_| json!({"rating": 5}).to_string());
    make_video(&rig);
    rig.write_lines("website.jsonl", json!([record("film.mp4")]));
    rig.model.intercept(|_| Some(Model::completion(r#"{"Description": "화면이 밝아진다"}"#, "stop")));
    let flags = format!("{} --judge compat/org/judge --judge-url {}", rig.model.flags(), judge.base());
    let mut command = rig.gilnun(&format!("run website.jsonl --only film-caption --out run {flags}"));
    CommandOutput::of(command.env("JUDGE_API_KEY", KEY)).exits(0);
    assert_eq!(rig.figures(), ["rating 1 of 1"]);
    assert_eq!((rig.report()["items"]["unread"].as_u64(), judge.calls().len()), (Some(1), 0));
}

#[test]
fn an_episode_is_exported_as_a_video_whose_keyframes_are_its_screens() {
    let rig = Rig::headless_shell()
        .one_task("<input aria-label=칸><a href=/pink>다음</a>", json!([type_in("칸", "한글"), click("다음")]));
    let rig = rig.page("/pink", "<body style='background: #f0f'>");
    rig.solve();
    rig.exec("export run --format gui-world --out world").exits(0);
    let mut record = rig.read_json("world/website.jsonl");
    let first = &record["keyframes"][0];
    assert_eq!(
        json!([first["mouse"], first["keyboard"], first["keyboardOperation"]]),
        json!(["click", "input", "한글"])
    );
    rig.exec("tasks world/website.jsonl").fails(2, &["no video has a question"]);

    record["Caption"] = json!("분홍 화면으로 간다");
    rig.write_lines("world/website.jsonl", json!([record]));
    rig.exec(&format!("run world --frames annotated --out asked {}", rig.model.flags())).exits(0);
    let asked = rig.model.calls().pop().unwrap();
    assert_eq!((asked.pictures, asked.magenta().is_some()), (4, true));
}
