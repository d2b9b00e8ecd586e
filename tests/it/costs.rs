//! Tests prices, and the cap on a run's cost.

use serde_json::json;

use crate::rig::*;

/// With these prices, a call costs one dollar.
const PRICES: &str = "date = 2027-01-02\n[models]\n'compat/org/stand-in' = { input = 900, output = 5000 }";

fn questions(count: usize) -> Rig {
    let rig = Rig::without_browser().questions(numbered("q", count), json!([["절"], "Exact Answer: 그 절"]));
    rig.write("prices.toml", PRICES);
    rig
}

#[test]
fn the_cap_stops_a_run_resumably_and_counts_what_was_spent_before() {
    let rig = questions(3);
    let capped = |cap: &str| rig.run(&format!("--mode search-only --prices prices.toml --max-cost {cap}"));
    for _ in 0..2 {
        capped("2.5").fails(1, &["$3.00 is spent, and --max-cost is $2.50", "the same command resumes"]);
        assert_eq!((rig.model.calls().len(), Trace::all(&rig.out()).len()), (3, 1));
    }
    let expected = "Cost: $7.00 by the prices of 2027-01-02: \
        $7.00 for the agent ($6.00 without failed calls and earlier attempts)";
    assert_has(&capped("10").exits(0).stdout, &[expected]);

    let grader =
        Model::replying(|_| json!({"final_answer": "그 절", "reasoning": "같다", "correct": true}).to_string());
    let judge = format!("judge run {} --jobs 1 --prices prices.toml --max-cost 2", grader.flags());
    rig.exec(&judge).fails(1, &["$2.00 is spent"]);
    rig.exec("export run --format bundle --out shared").exits(0);
    let spending = &rig.exec("report shared --json").json()[0]["spending"];
    assert_eq!(json!([spending["agent"], spending["judges"], spending["cost"]]), json!([7.0, 2.0, 9.0]));
}

#[test]
fn a_call_that_is_under_way_at_the_cap_is_waited_for_and_counted() {
    let rig = questions(2);
    let mut delays = [3000, 0].into_iter();
    let search = [json!({"name": "search_web", "arguments": {"query": "절"}})];
    rig.model.intercept(move |call| Some(Page::json(call.reply_body("", &search)).delayed(delays.next()?)));
    rig.run("--mode search-only --prices prices.toml --max-cost 1 --jobs 2").fails(1, &["$2.00 is spent"]);
    assert_eq!((rig.model.calls().len(), &rig.report()["spending"]["cost"]), (2, &json!(2.0)));
}

#[test]
fn a_cost_that_is_not_known_is_never_zero_and_cannot_be_capped() {
    let rig = questions(1);
    rig.run("--mode search-only --max-cost 5").fails(2, &["has no price", "--prices"]);
    rig.model.intercept(|call| {
        let mut body = call.reply_body("Exact Answer: 낙산사", &[]);
        body["usage"].take();
        (call.step == 1).then(|| Page::json(body))
    });
    rig.run("--mode search-only --prices prices.toml --max-cost 5").fails(1, &["did not say what a call used"]);
    assert_has(
        &rig.run("--mode search-only --prices prices.toml").exits(0).stdout,
        &["Cost: unknown", "The rest cost $2.00"],
    );
    let report = rig.report();
    assert_eq!(json!([report["usage"]["cost"], report["spending"]["cost"]]), json!([null, null]));
}

#[test]
fn a_faulty_table_of_prices_is_refused() {
    let rig = questions(1);
    for (from, to, fault) in [
        ("900", "-1", "prices of 0 or more"),
        ("output", "outptu", "outptu"),
        ("compat/", "", "is not PROVIDER/NAME"),
        ("2027-01-02", "'soon'", "date = "),
    ] {
        rig.write("prices.toml", PRICES.replace(from, to));
        rig.run("--prices prices.toml").fails(2, &["prices.toml", fault]);
    }
}

#[test]
fn a_usage_that_cannot_be_true_stops_a_capped_run() {
    for (input, output) in [(0, 0), (1, 1), (1000, 0), (u64::MAX, 20)] {
        let rig = questions(3);
        rig.model.intercept(move |call| {
            let mut body = call.reply_body("Exact Answer: 낙산사", &[]);
            body["usage"] = json!({"prompt_tokens": input, "completion_tokens": output});
            Some(Page::json(body))
        });
        rig.run("--mode search-only --prices prices.toml --max-cost 500").fails(1, &["--max-cost"]);
        assert_eq!((rig.model.calls().len(), &rig.report()["spending"]["cost"]), (1, &json!(null)), "{input}");
    }
}

#[test]
fn calls_of_unknown_cost_use_up_the_cap_however_often_a_run_is_resumed() {
    let rig = questions(20);
    rig.model.intercept(|call| {
        let mut body = call.reply_body("Exact Answer: 낙산사", &[]);
        body["usage"].take();
        Some(Page::json(body))
    });
    for _ in 0..4 {
        rig.run("--mode search-only --prices prices.toml --max-cost 1").exits(1);
    }
    assert_eq!(rig.model.calls().len(), 1);
}

#[test]
fn two_judge_commands_at_once_share_the_cap_and_judge_no_episode_twice() {
    let rig = questions(6);
    rig.run("--mode search-only").exits(0);
    let grader = Model::start();
    grader.intercept(|_| Some(Model::completion(r#"{"reasoning": "같다", "correct": true}"#, "stop").delayed(300)));
    for (cap, calls) in [(3, 3), (100, 6)] {
        let judge = format!("judge run {} --jobs 1 --prices prices.toml --max-cost {cap}", grader.flags());
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| rig.exec(&judge));
            }
        });
        assert_eq!(grader.calls().len(), calls);
    }
}

#[test]
fn a_torn_line_of_the_ledger_still_counts_towards_the_cap() {
    let rig = questions(3);
    let capped = |cap: u32| rig.run(&format!("--mode search-only --prices prices.toml --max-cost {cap}"));
    capped(2).exits(1);
    let ledger = rig.read("run/spending.jsonl");
    rig.write("run/spending.jsonl", &ledger[..ledger.len() - 30]);
    capped(4).fails(1, &["$4.00 is spent"]);
    assert_eq!(json!([rig.model.calls().len(), rig.report()["spending"]["calls"]]), json!([4, 4]));
}
