//! Prices, and the cap on a run's cost.

use serde_json::json;

use crate::rig::*;

/// A call costs one dollar.
const PRICES: &str = "date = 2027-01-02\n[models]\n'compat/org/stand-in' = { input = 900, output = 5000 }";

fn questions(count: usize) -> Rig {
    let rig =
        (0..count).fold(Rig::empty(), |rig, n| rig.question(&format!("q{n}"), json!([["절"], "Exact Answer: 그 절"])));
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
    let told = "Cost: $7.00 by the prices of 2027-01-02: $7.00 for the agent ($6.00 without failed calls and earlier attempts)";
    assert_has(&capped("10").exits(0).stdout, &[told]);

    let grader = Model::saying(|_| json!({"final_answer": "그 절", "reasoning": "같다", "correct": true}).to_string());
    let judge = format!("judge run {} --jobs 1 --prices prices.toml --max-cost 2", grader.flags());
    rig.does(&judge).fails(1, &["$2.00 is spent"]);
    rig.does("export run --format bundle --out shared").exits(0);
    let spending = &rig.does("report shared --json").json()[0]["spending"];
    assert_eq!(json!([spending["agent"], spending["judges"], spending["cost"]]), json!([7.0, 2.0, 9.0]));
}

#[test]
fn a_call_that_is_under_way_at_the_cap_is_waited_for_and_counted() {
    let (rig, mut delays) = (questions(2), [3000, 0].into_iter());
    let search = [json!({"name": "search_web", "arguments": {"query": "절"}})];
    rig.model.instead(move |call| Some(Page::json(call.answered("", &search)).after(delays.next()?)));
    rig.run("--mode search-only --prices prices.toml --max-cost 1 --jobs 2").fails(1, &["$2.00 is spent"]);
    assert_eq!((rig.model.calls().len(), &rig.report()["spending"]["cost"]), (2, &json!(2.0)));
}

#[test]
fn a_cost_that_is_not_known_is_never_zero_and_cannot_be_capped() {
    let rig = questions(1);
    rig.run("--mode search-only --max-cost 5").fails(2, &["has no price", "--prices"]);
    rig.model.instead(|call| {
        let mut body = call.answered("Exact Answer: 낙산사", &[]);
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
