//! `whylag lab compare` on the simulator.

use serde_json::Value;

use crate::support::run_whylag;

fn medians(experiment: &Value, measure: &str) -> Vec<f64> {
    let scores = experiment["assignors"].as_array().unwrap().iter();
    scores.map(|score| score[measure]["median"].as_f64().unwrap()).collect()
}

#[test]
fn the_figures_follow_from_the_assignors() {
    let comparison = run_whylag(["lab", "compare", "--format", "json"]).json();
    assert_eq!(comparison["simulated"], true);
    let [a, b, c] = &comparison["experiments"].as_array().unwrap()[..] else {
        panic!("{comparison:#}");
    };
    // In order: range, round robin, sticky, cooperative sticky, uniform.
    assert_eq!(a["assignors"][2]["assignor"], "sticky");
    assert_eq!(medians(a, "most_partitions"), [1.0; 5]);
    assert_eq!(medians(a, "partitions_moved")[2..], [10.0; 3]);
    assert_eq!(medians(b, "most_partitions"), [3.0; 5]);
    assert_eq!(medians(b, "fewest_partitions"), [1.0, 2.0, 2.0, 2.0, 2.0]);
    assert_eq!(medians(c, "partitions_moved")[2..], [18.0; 3]);
    assert_eq!(medians(c, "duplicates"), [0.0; 5]);
    assert_eq!(c["assignors"][0]["rebalance_ms"]["runs"].as_array().unwrap().len(), 3);
    assert!(c["assignors"][0]["cpu_ms"].is_null());
}

#[test]
fn the_text_says_that_it_is_simulated_and_fits_80_columns() {
    let text = run_whylag(["lab", "compare"]).success();
    assert!(text.starts_with("SIMULATED"));
    assert!(text.contains('█'));
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
}

#[test]
fn the_commands_that_need_a_cluster_say_so() {
    for command in [&["lab", "run", "hot-key"][..], &["lab", "clean"]] {
        let refused = run_whylag(command);
        assert_eq!(refused.code, Some(2));
        assert!(refused.stderr.contains("-b HOST"), "{}", refused.stderr);
    }
}
