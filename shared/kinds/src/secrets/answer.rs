//! How much of CloudFormation's answer is left for attributes.

use serde_json::json;
use trueup_contract::{Attributes, Identity};

const ANSWER_BYTES: usize = 4096;

/// The members' names, the status, the request's id and the stack's ARN less the stack's name.
const ENVELOPE_BYTES: usize = 300;

/// A stack's name and a logical id at their longest.
const LONGEST_NAMES_BYTES: usize = 128 + 255;

/// Whether an answer has room for these. Without an identity it assumes the longest names.
pub fn fits(identity: Option<&Identity>, cloud_id: &str, attributes: &Attributes) -> bool {
    let names = identity
        .map_or(LONGEST_NAMES_BYTES, |identity| identity.stack_name.len() + identity.logical_id.len());
    ENVELOPE_BYTES + names + cloud_id.len() + json!(attributes).to_string().len() <= ANSWER_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_attributes_that_pass_fit_a_real_answer() {
        let of_length = |length| Attributes::from([("Value".to_owned(), "x".repeat(length))]);
        let largest = (0..ANSWER_BYTES).rev().map(of_length).find(|data| fits(None, "prod", data)).unwrap();
        let (uuid, stack) = ("0".repeat(36), "s".repeat(128));
        let answer = json!({
            "Status": "SUCCESS",
            "StackId": format!("arn:aws-us-gov:cloudformation:ap-southeast-1:123456789012:stack/{stack}/{uuid}"),
            "RequestId": uuid,
            "LogicalResourceId": "L".repeat(255),
            "PhysicalResourceId": "prod",
            "NoEcho": true,
            "Data": largest,
        });
        assert!((ANSWER_BYTES - 64..=ANSWER_BYTES).contains(&answer.to_string().len()));
    }
}
