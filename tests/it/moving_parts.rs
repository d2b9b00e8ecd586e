//! Tests that a replay shows a page's moving parts as they were, and says so where it cannot.

use serde_json::json;

use crate::rig::*;

const SLIDES: &str = "<style>#slides {height: 400px; font-size: 80px; transition: background .2s}</style>
    <div id=slides>0</div><button onclick=\"note.append('고름 ' + slide)\">배너</button><p id=note></p>
    <script>let slide = 0;
    function turn() { slides.textContent = ++slide; slides.style.background = `hsl(${slide * 70} 80% 60%)` }</script>";

#[test]
fn carousels_clocks_and_late_messages_are_replayed_and_not_masked() {
    let scripts = [
        "setInterval(turn, 2500)",
        "setInterval('turn()', 2500)",
        "setTimeout(turn, 2500); slides.ontransitionend = () => setTimeout(turn, 2500)",
        "setInterval(() => slides.textContent = Date.now() >> 10, 2500)",
        "setTimeout(turn, 3500); setTimeout(() => note.append('사라짐'), 60000)",
    ];
    let mut rig = Rig::chromium();
    for script in scripts {
        rig = rig.case(format!("{SLIDES}<script>{script}</script>"), json!([click("배너")]));
    }
    rig.model.delay_first_call(6000);
    let recorded = rig.solve_all("--jobs 2");
    rig.exec("replay run --out again").exits(0);
    let mut exact_count = 0;
    for (trace, again) in recorded.iter().zip(rig.traces_in("again")) {
        let chosen = |trace: &Trace| trace.visible_text(1).lines().last().unwrap().to_owned();
        assert_eq!(chosen(&again), chosen(trace));
        exact_count += usize::from(again.episode["replay"]["masked"] == 0.0 && again.episode["attempt"] == 1);
    }
    // A screenshot that is taken just as a slide turns shows half a transition, which is masked.
    assert!(exact_count >= scripts.len() - 2, "{exact_count}");
    assert_lacks(&recorded[0].visible_text(1), &["고름 0"]);
}

#[test]
fn a_sliding_carousel_is_shown_at_rest_and_so_is_replayed() {
    let page = "<style>body {margin: 0} #track {display: flex; transition: transform .9s}
         #track p {flex: 0 0 100%; height: 400px}</style>
        <div style='overflow: hidden'><div id=track></div></div><script>
        for (let n = 0; n < 30; n++) track.innerHTML += `<p style='background: hsl(${n * 70} 80% 60%)'>행사 ${n}`;
        let slide = 0;
        const turnSoon = () => setTimeout(() => track.style.transform = `translateX(${--slide * 100}%)`, 3100);
        track.ontransitionend = turnSoon;
        turnSoon()</script>";
    // A slide turns for 0.9 s of every 4 s, so these screenshots meet at least two turns.
    let moves = json!(vec![json!({"action": "wait", "seconds": 0.5}); 16]);
    let rig = Rig::chromium().one_task(page, moves);
    let trace = rig.solve();
    let half_way = (0..trace.steps.len()).filter(|step| trace.visible_text(*step).matches("행사").count() > 1);
    assert_eq!(half_way.count(), 0);
    let again = rig.replay().episode;
    // A slide may begin to turn between the scan of the page and its screenshot.
    assert!(again["replay"]["faithful"].as_u64().unwrap() >= 16, "{again}");
}

#[test]
fn a_css_animation_is_where_it_was_at_each_action_and_screenshot() {
    let page = "<style>@keyframes turn { 0%, 10% { left: 0 } 10.1%, 100% { left: -1000px } }
        #track { position: absolute; width: 2000px; animation: turn 40s infinite }
        a { float: left; width: 1000px; height: 500px; font-size: 99px }</style>
        <div id=track><a href=#one>하나</a><a href=#two style='background: pink'>둘</a></div>";
    let rig = Rig::chromium().one_task(page, json!([{"action": "click", "x": 500, "y": 300}]));
    rig.model.delay_first_call(5000);
    assert_eq!(rig.solve().result(0)["hit"]["label"], "둘");
    let again = rig.replay().episode;
    assert_eq!(json!([again["attempt"], again["replay"]["masked"]]), json!([1, 0.0]));
}

#[test]
fn a_step_with_much_of_its_screen_masked_is_not_compared() {
    let noise = |height: u32| {
        format!(
            "<div id=noise style='height:{height}px'></div><button>단추</button><script>
            setInterval(() => {{ noise.textContent = performance.now();
                noise.style.background = `hsl(${{performance.now() % 360}} 90% 50%)` }}, 40)</script>"
        )
    };
    let canvas = "<canvas id=noise width=1200 height=650></canvas><button>단추</button><script>
        const pen = noise.getContext('2d');
        (function draw(now) { pen.fillStyle = `hsl(${now % 360} 90% ${now / 7 % 60 + 20}%)`; pen.fillRect(0, 0, 1200, 650);
            pen.fillStyle = 'black'; pen.font = '200px serif'; pen.fillText(now, 0, 300); requestAnimationFrame(draw) })(0)</script>";
    let moves = json!([click("단추"), click("단추")]);
    let rig = Rig::chromium().case(noise(60), moves.clone()).case(noise(400), moves.clone()).case(canvas, moves);
    rig.solve_all("");
    let output = rig.exec("replay run --out again").exits(0);
    assert_has(&output.stdout, &["Faithful: 3 of 9 steps (33.3%), and 1 of 3 episodes", "not compared", ": 6."]);
    let counts = rig
        .traces_in("again")
        .into_iter()
        .map(|trace| json!([trace.episode["replay"]["faithful"], trace.episode["replay"]["not_compared"]]));
    assert_eq!(serde_json::Value::from_iter(counts), json!([[3, 0], [0, 3], [0, 3]]));
}
