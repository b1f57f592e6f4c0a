//! Scale requests for a cluster that a deploy is leaving.

use trueup_simulation::scenarios::declared;

use super::*;

/// Asks for 5 workers in the first cluster while its `EmrCapacity` waits for the second to start.
fn ask_during_move(sibling: Sibling) -> (Story, [String; 2]) {
    let mut story = realistic("emr-capacity");
    let first = story.create(json!({}));
    let properties = story.prepare(2).base;
    story.wait(minutes(1));
    let second = properties["ClusterId"].as_str().unwrap().to_owned();
    let moved = alone(declared(story.sample, &properties, 1, &[]));
    story.deploy(STACK, moved, sibling);
    story.wait(minutes(1));
    ask(&mut story, &first, "capacity", 5);
    story.settle().unwrap();
    (story, [first, second])
}

#[test]
fn a_request_is_followed_if_the_stack_returns_to_its_cluster() {
    let (story, [first, second]) = ask_during_move(Sibling::FailsLast);
    assert_eq!([&first, &second].map(|id| workers(&story, id).1), [5, 3]);
    assert_eq!(story.count_announced("Scale Request Rejected"), 0);
}

#[test]
fn a_request_is_rejected_once_the_stack_has_left_its_cluster() {
    let (story, [first, second]) = ask_during_move(Sibling::Succeeds);
    assert_eq!([&first, &second].map(|id| workers(&story, id).1), [3, 3]);
    assert_eq!(story.count_announced("Scale Request Rejected"), 1);
}

#[test]
fn a_request_by_a_predecessors_id_reaches_the_successor_until_the_cleanup() {
    let (mut story, old) = Story::in_service(json!({"WaitFor": "Accepted"}));
    let mut upgrade = story.declaring(&json!({"ReleaseLabel": "emr-7.10.0"}));
    (upgrade.lineage, upgrade.retains_replaced) = (1, true);
    assert_eq!(story.deploy_to(STACK, upgrade), "UPDATE_COMPLETE");
    story.wait(minutes(1) / 6);
    ask(&mut story, &old, "capacity", 12);
    story.settle().unwrap();
    assert_eq!([&old, &story.id()].map(|id| workers(&story, id).1), [4, 12]);
}
