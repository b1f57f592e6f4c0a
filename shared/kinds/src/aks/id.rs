//! Azure's resource ids, and the names that they are made of.

use trueup_contract::properties::TextRule;

pub const SUBSCRIPTION: TextRule = TextRule { min: 1, max: 64, check: Some(|text| edged("-", text)) };
pub const CLUSTER_NAME: TextRule = TextRule { min: 1, max: 63, check: Some(|text| edged("-_", text)) };
pub const RESOURCE_GROUP: TextRule = TextRule {
    min: 1,
    max: 90,
    check: Some(|text| {
        let is_valid =
            !text.ends_with('.') && text.chars().all(|c| c.is_alphanumeric() || "-_.()".contains(c));
        is_valid
            .then_some(())
            .ok_or_else(|| "must be letters, digits and -_.(), with no . at the end".to_owned())
    }),
};

const CLUSTERS: &str = "providers/Microsoft.ContainerService/managedClusters";

pub struct ClusterId<'a> {
    pub subscription: &'a str,
    pub resource_group: &'a str,
    pub name: &'a str,
}

impl<'a> ClusterId<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let ["", _, subscription, _, resource_group, _, _, _, name] = *text.split('/').collect::<Vec<_>>()
        else {
            return None;
        };
        SUBSCRIPTION.apply(subscription).and(RESOURCE_GROUP.apply(resource_group)).ok()?;
        CLUSTER_NAME.apply(name).ok()?;
        Some(Self { subscription, resource_group, name }).filter(|id| same(&id.text(), text))
    }

    pub fn text(&self) -> String {
        let Self { subscription, resource_group, name } = self;
        format!("/subscriptions/{subscription}/resourceGroups/{resource_group}/{CLUSTERS}/{name}")
    }
}

pub fn is_cluster_id(text: &str) -> bool {
    ClusterId::parse(text).is_some()
}

/// The path that lists a subscription's clusters.
pub fn subscription_scope(subscription: &str) -> Result<String, String> {
    SUBSCRIPTION.apply(subscription).map(|()| format!("/subscriptions/{subscription}/{CLUSTERS}"))
}

/// Azure ignores case in ids and names, and does not always answer in the case that it was given.
pub fn same(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// Allows letters and digits, and between them the characters of `others`.
pub fn edged(others: &str, text: &str) -> Result<(), String> {
    TextRule::letters_digits_and(others, text)?;
    if text.trim_matches(|c| others.contains(c)) != text {
        return Err("must start and end with a letter or a digit".to_owned());
    }
    Ok(())
}
