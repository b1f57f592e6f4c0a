//! The property tables in `docs/types/`, which are generated from the kinds' own fields.

use serde_json::Value;
use trueup_contract::Profile;
use trueup_contract::erased::AnyKind;
use trueup_contract::properties::{Field, Shape, format_duration};

use crate::harness::{project_file, project_path};

const OPENING: &str = "<!-- properties -->\n";
const CLOSING: &str = "<!-- /properties -->";
const REWRITE: &str = "TRUEUP_UPDATE_DOCS";

#[test]
fn every_types_page_has_its_current_properties() {
    let kinds = trueup_kinds::all();
    let mut pages: Vec<_> = kinds.iter().map(|kind| (page(kind), properties(kind))).collect();
    pages.push(("common.md".to_owned(), common(&kinds)));

    let mut stale = Vec::new();
    for (page, tables) in pages {
        let path = format!("docs/types/{page}");
        let text = project_file(&path);
        let parts =
            text.split_once(OPENING).and_then(|(head, rest)| Some((head, rest.split_once(CLOSING)?.1)));
        let (head, tail) = parts.unwrap_or_else(|| panic!("{path} has no place for its properties"));
        let current = format!("{head}{OPENING}{tables}{CLOSING}{tail}");
        if current != text && std::env::var_os(REWRITE).is_some() {
            std::fs::write(project_path(&path), current).unwrap();
        } else if current != text {
            stale.push(path);
        }
    }
    assert!(stale.is_empty(), "{stale:?} are stale; run `{REWRITE}=1 cargo test --test e2e reference`");
}

/// Such as `emr-cluster.md`.
fn page(kind: &AnyKind) -> String {
    let name = kind.profile.type_name.trim_start_matches("Custom::");
    let dashed: String =
        name.chars().flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain([c])).collect();
    format!("{}.md", dashed.trim_start_matches('-').to_lowercase())
}

fn properties(kind: &AnyKind) -> String {
    let mut own = (kind.fields)();
    own.retain(|field| !kind.profile.common.contains(&field.name));
    let common: Vec<String> = kind.profile.common.iter().map(|name| format!("`{name}`")).collect();
    format!(
        "Besides these, it takes the [common properties](common.md) {}.\n\n{}",
        common.join(", "),
        tables(own)
    )
}

fn common(kinds: &[AnyKind]) -> String {
    let mut text = tables(Profile::owner("").common_fields());
    text += "| Type | Takes | `OnMissing` | `Replacement` |\n|---|---|---|---|\n";
    for kind in kinds {
        let Profile { type_name, common, on_missing, replacement, .. } = kind.profile;
        let takes = if common == Profile::owner("").common {
            "All".to_owned()
        } else {
            format!("`{}`", common.join("`, `"))
        };
        text += &format!(
            "| [`{type_name}`]({}) | {takes} | `{on_missing:?}` | `{replacement:?}` |\n",
            page(kind)
        );
    }
    text
}

/// A table for the fields, then one for each object within them. Equal objects share one.
fn tables(fields: Vec<Field>) -> String {
    let mut objects = Objects(vec![Object { names: Vec::new(), signature: String::new(), fields }]);
    // The first pass learns every name that an object goes by, which its heading and links need.
    objects.render();
    objects.render()
}

fn notes(field: &Field) -> String {
    let default = field.default.as_ref().map(|default| match default {
        Value::String(text) => format!("Default: `{text}`."),
        other => format!("Default: `{other}`."),
    });
    let about = field.about.replace('<', "&lt;");
    let parts = [
        field.required.then_some("**Required.**"),
        field.replaces.then_some("**Replaces.**"),
        Some(&about),
        default.as_deref(),
    ];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

#[derive(Clone)]
struct Object {
    names: Vec<String>,
    signature: String,
    fields: Vec<Field>,
}

struct Objects(Vec<Object>);

impl Objects {
    fn render(&mut self) -> String {
        let mut text = String::new();
        let mut next = 0;
        while let Some(Object { names, fields, .. }) = self.0.get(next).cloned() {
            if !names.is_empty() {
                text += &format!("### {}\n\n", names.join(", "));
            }
            text += "| Property | Value | Notes |\n|---|---|---|\n";
            for field in &fields {
                let value = self.describe(&field.shape, field.name, names.first().map_or("", String::as_str));
                text += &format!("| `{}` | {value} | {} |\n", field.name, notes(field).replace('|', "\\|"));
            }
            text += "\n";
            next += 1;
        }
        text
    }

    fn describe(&mut self, shape: &Shape, name: &str, parent: &str) -> String {
        let duration = |seconds: &i64| format_duration(jiff::SignedDuration::from_secs(*seconds));
        match shape {
            Shape::Text(rule) if rule.max <= 256 => format!("Text, up to {} characters", rule.max),
            Shape::Text(_) => "Text".to_owned(),
            Shape::TextOr(_, fields) => {
                let keys: Vec<&str> = fields.iter().map(|field| field.name).collect();
                format!(
                    "Text, or {}",
                    self.link(fields, &format!("a map with {}", keys.join(" or ")), parent)
                )
            }
            Shape::Integer { min, max } if *max >= i64::from(i32::MAX) => format!("Whole number from {min}"),
            Shape::Integer { min, max } => format!("{min} to {max}"),
            Shape::Number => "Number".to_owned(),
            Shape::Boolean => "`true`, `false`".to_owned(),
            Shape::Choice(choices) => format!("`{}`", choices.join("`, `")),
            Shape::Duration { min_seconds, max_seconds } => {
                format!("Duration, {} to {}", duration(min_seconds), duration(max_seconds))
            }
            Shape::List { item, max } => {
                format!("List of up to {max}: {}", self.describe(item, name, parent))
            }
            Shape::Map { value, max, .. } => {
                format!("Map of up to {max}: {}", self.describe(value, name, parent))
            }
            Shape::Object(fields) | Shape::Marker(fields) => self.link(fields, name, parent),
            Shape::Tags => "A map, or a list of `Key` and `Value`".to_owned(),
            Shape::Json => "Any JSON".to_owned(),
            Shape::Recursive(shape) => self.describe(&shape(), name, parent),
        }
    }

    fn link(&mut self, fields: &[Field], name: &str, parent: &str) -> String {
        let signature = format!("{fields:?}");
        let is_taken =
            self.0.iter().any(|it| it.signature != signature && it.names.iter().any(|it| it == name));
        let heading = if is_taken { format!("{name} in {parent}") } else { name.to_owned() };
        if self.0.iter().all(|object| object.signature != signature) {
            self.0.push(Object { names: Vec::new(), signature: signature.clone(), fields: fields.to_vec() });
        }
        let names = &mut self.0.iter_mut().find(|object| object.signature == signature).unwrap().names;
        if !names.contains(&heading) {
            names.push(heading);
        }
        format!("[{name}](#{})", names.join(" ").to_lowercase().replace(' ', "-"))
    }
}
