//! A deploy or a rollback that trouble has stopped goes on once that has passed.

use super::*;

#[test]
fn a_gateway_that_fails_after_the_stack_was_answered_is_made_again_whatever_the_drift_policy() {
    let mut site = Site::empty();
    site.properties = json!({"WaitFor": "Accepted", "DriftPolicy": "Report"});
    site.model(|ec2| ec2.fail_next_nat_gateway("InternalError"));
    site.send(&site.properties.clone(), Sibling::Succeeds).unwrap();
    assert_eq!(site.status().health, Health::Failed);
    site.check();
    site.is_as_declared();
}

#[test]
fn a_rollback_that_finds_no_capacity_removes_the_gateway_once_there_is_some() {
    let mut site = Site::with(fck_nat());
    site.model(|ec2| ec2.fail_launches(Some("There is no capacity")));
    site.send(&site.edited(json!({"NatStrategy": "managed"})), Sibling::FailsLast).unwrap();
    site.wait(600);
    assert_eq!((site.status().health, site.parts().contains_key("NatGateway0")), (Health::Degraded, true));
    site.model(|ec2| ec2.fail_launches(None));
    site.check();
    site.check();
    site.is_as_declared();
}
