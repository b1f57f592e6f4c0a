//! Tells what a deploy's edit calls for from drift that was there anyway.

use serde_json::Value;

use crate::properties::{Field, Shape};
use crate::tags::IDENTIFYING;
use crate::{Change, Declaration, Difference, Impact, Tags};

/// Which differences from a declaration are a deploy's to close.
#[derive(Clone, Copy, Debug)]
pub enum Edit<'a> {
    /// The resource is being built or adopted.
    Everything,
    /// Those that one of these former declarations does not have too. With none, nobody is deploying.
    Since(&'a [Declaration]),
    /// The same, for a released resource that also needs trueup's tags again.
    TakingBack(&'a [Declaration]),
}

impl Edit<'_> {
    pub(crate) fn tag_keys(self, tags: &Tags) -> Vec<String> {
        let (former, ours) = match self {
            Self::Everything => return Vec::new(),
            Self::Since(former) => (former, &[][..]),
            Self::TakingBack(former) => (former, &IDENTIFYING[..]),
        };
        let keys = former.iter().flat_map(|former| former.tags.keys()).chain(tags.keys());
        let edited = keys.filter(|key| former.iter().any(|former| former.tags.get(*key) != tags.get(*key)));
        edited.map(String::as_str).chain(ours.iter().copied()).map(str::to_owned).collect()
    }
}

/// How the resource differs from a former declaration.
#[derive(Default)]
pub(crate) struct FormerPlan {
    pub differences: Vec<Difference>,
    /// See [`crate::Plan::is_partial`].
    pub is_partial: bool,
}

impl FormerPlan {
    /// A partial plan leaves drift out too, and nothing was written in place for its declaration.
    pub fn shows_edit<A>(&self, change: &Change<A>) -> bool {
        (!self.is_partial || change.impact == Impact::Replacing)
            && !self.differences.contains(&change.difference)
    }
}

/// The properties outside any list that differ between two specs, and that cannot change in place.
pub fn replacing_edits(fields: &[Field], previous: &Value, spec: &Value) -> Vec<Difference> {
    let edits = |field: &Field| match (&field.shape, &previous[field.name], &spec[field.name]) {
        (_, was, is) if was == is => Vec::new(),
        _ if field.replaces => vec![Difference::new(field.name, "as deployed", "changed")],
        (Shape::Object(inner), was, is) => {
            let within =
                |edit: Difference| Difference { field: format!("{}.{}", field.name, edit.field), ..edit };
            replacing_edits(inner, was, is).into_iter().map(within).collect()
        }
        _ => Vec::new(),
    };
    fields.iter().flat_map(edits).collect()
}
