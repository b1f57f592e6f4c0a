//! Checks values against their shapes, and gives each meaning one spelling.

use jiff::SignedDuration;
use serde_json::{Map, Number, Value};

use super::{Field, Problems, Shape, TextRule, format_duration, parse_duration};
use crate::tags;
use crate::text::{shorten, suggest};

pub const MAX_DEPTH: usize = 24;

pub fn normalise(fields: &[Field], properties: &Value) -> Result<Map<String, Value>, Problems> {
    let mut reader = Reader::default();
    let root = Place { path: String::new(), depth: 0, secret: false };
    let nothing = Value::Object(Map::new());
    let object = reader.object(fields, if properties.is_null() { &nothing } else { properties }, &root);
    reader.problems.into_result().map(|()| object.unwrap_or_default())
}

struct Place {
    path: String,
    depth: usize,
    secret: bool,
}

impl Place {
    fn key(&self, key: &str) -> Self {
        let path = if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        Self { path, depth: self.depth + 1, secret: self.secret }
    }

    fn index(&self, index: usize) -> Self {
        Self { path: format!("{}[{index}]", self.path), depth: self.depth + 1, secret: self.secret }
    }

    fn quote(&self, value: &Value) -> String {
        match value {
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
            _ if self.secret => "the value".to_owned(),
            _ => shorten(&value.to_string(), 60),
        }
    }
}

#[derive(Default)]
struct Reader {
    problems: Problems,
}

impl Reader {
    fn fail<T>(&mut self, place: &Place, message: String) -> Option<T> {
        self.problems.add(&place.path, message);
        None
    }

    fn expected<T>(&mut self, place: &Place, value: &Value, wanted: &str) -> Option<T> {
        self.fail(place, format!("{} is not {wanted}", place.quote(value)))
    }

    /// Gives `None` for a value that is absent or wrong.
    fn value(&mut self, shape: &Shape, value: &Value, place: &Place) -> Option<Value> {
        if place.depth > MAX_DEPTH {
            return self.fail(place, format!("is nested more than {MAX_DEPTH} levels deep"));
        }
        if is_absent(shape, value) {
            return None;
        }
        let normal = match shape {
            Shape::TextOr(_, fields) if value.is_object() => {
                self.object(fields, value, place).map(Value::Object)
            }
            Shape::Text(rule) | Shape::TextOr(rule, _) => self.text(rule, value, place).map(Value::String),
            Shape::Integer { min, max } => self.integer(*min, *max, value, place),
            Shape::Number => scalar(value)
                .and_then(|text| Number::from_f64(text.trim().parse().ok()?))
                .map(Value::Number)
                .or_else(|| self.expected(place, value, "a number")),
            Shape::Boolean => scalar(value)
                .and_then(|text| text.trim().to_lowercase().parse().ok())
                .map(Value::Bool)
                .or_else(|| self.expected(place, value, "true or false")),
            Shape::Choice(choices) => self.choice(choices, value, place),
            Shape::Duration { min_seconds, max_seconds } => {
                self.duration(*min_seconds, *max_seconds, value, place)
            }
            Shape::List { item, max } => self.list(item, *max, value, place),
            Shape::Map { key, value: item, max } => self.map(key, item, *max, value, place),
            Shape::Object(fields) | Shape::Marker(fields) => {
                self.object(fields, value, place).map(Value::Object)
            }
            Shape::Tags => self.tags(value, place),
            Shape::Json if depth(value) + place.depth > MAX_DEPTH => {
                self.fail(place, format!("is nested more than {MAX_DEPTH} levels deep"))
            }
            Shape::Json => Some(value.clone()),
            Shape::Recursive(shape) => self.value(&shape(), value, place),
        };
        normal.filter(|normal| !is_absent(shape, normal))
    }

    fn text(&mut self, rule: &TextRule, value: &Value, place: &Place) -> Option<String> {
        let text = scalar(value).or_else(|| self.expected(place, value, "text"))?;
        self.problems.check(&place.path, rule.apply(&text)).map(|()| text)
    }

    fn integer(&mut self, min: i64, max: i64, value: &Value, place: &Place) -> Option<Value> {
        let parsed = scalar(value).and_then(|text| text.trim().trim_end_matches(".0").parse::<i64>().ok());
        match parsed {
            Some(number) if (min..=max).contains(&number) => Some(number.into()),
            _ => self.expected(place, value, &format!("a whole number from {min} to {max}")),
        }
    }

    fn choice(&mut self, choices: &[&str], value: &Value, place: &Place) -> Option<Value> {
        let text = scalar(value).unwrap_or_default();
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim())) {
            Some(choice) => Some((*choice).into()),
            None => self.expected(place, value, &format!("allowed; {}", suggest(&text, choices))),
        }
    }

    fn duration(&mut self, min: i64, max: i64, value: &Value, place: &Place) -> Option<Value> {
        match parse_duration(&scalar(value).unwrap_or_default()) {
            Ok(duration) if (min..=max).contains(&duration.as_secs()) => Some(duration.as_secs().into()),
            Ok(_) => {
                let [min, max] =
                    [min, max].map(|seconds| format_duration(SignedDuration::from_secs(seconds)));
                self.expected(place, value, &format!("between {min} and {max}"))
            }
            Err(message) => self.fail(place, format!("{} {message}", place.quote(value))),
        }
    }

    fn within_limit(&mut self, count: usize, max: usize, place: &Place) -> Option<()> {
        if count > max {
            self.fail(place, format!("has {count} entries; use at most {max}"))
        } else {
            Some(())
        }
    }

    fn list(&mut self, item: &Shape, max: usize, value: &Value, place: &Place) -> Option<Value> {
        let items = value.as_array().or_else(|| self.expected(place, value, "a list"))?;
        self.within_limit(items.len(), max, place)?;
        let read = |(index, entry)| self.value(item, entry, &place.index(index));
        Some(items.iter().enumerate().filter_map(read).collect())
    }

    fn map(
        &mut self,
        key: &TextRule,
        item: &Shape,
        max: usize,
        value: &Value,
        place: &Place,
    ) -> Option<Value> {
        let entries = value.as_object().or_else(|| self.expected(place, value, "a map"))?;
        self.within_limit(entries.len(), max, place)?;
        let read = |(name, entry): (&String, &Value)| {
            let place = place.key(name);
            self.problems
                .check(&place.path, key.apply(name).map_err(|message| format!("the key {message}")))?;
            Some((name.clone(), self.value(item, entry, &place)?))
        };
        Some(Value::Object(entries.iter().filter_map(read).collect()))
    }

    fn object(&mut self, fields: &[Field], value: &Value, place: &Place) -> Option<Map<String, Value>> {
        let given = value.as_object().or_else(|| self.expected(place, value, "a map of properties"))?;
        let names: Vec<&str> = fields.iter().map(|field| field.name).collect();
        for name in given.keys().filter(|name| !names.contains(&name.as_str())) {
            self.problems
                .add(place.key(name).path, format!("is not a property here; {}", suggest(name, &names)));
        }
        let mut normal = Map::new();
        for field in fields {
            let place = Place { secret: place.secret || field.secret, ..place.key(field.name) };
            let known_problems = self.problems.0.len();
            let value = given
                .get(field.name)
                .and_then(|value| self.value(&field.shape, value, &place))
                .or_else(|| self.value(&field.shape, field.default.as_ref()?, &place));
            match value {
                Some(value) => drop(normal.insert(field.name.to_owned(), value)),
                None if field.required && self.problems.0.len() == known_problems => {
                    self.problems.add(&place.path, "is required; add it");
                }
                None => {}
            }
        }
        Some(normal)
    }

    fn tags(&mut self, value: &Value, place: &Place) -> Option<Value> {
        let key = TextRule::checked(1, 128, |key| {
            if tags::is_reserved(key) { Err("cannot start with trueup: or aws:".to_owned()) } else { Ok(()) }
        });
        let text = Shape::text(0, 256);
        let Some(entries) = value.as_array() else {
            return self.map(&key, &text, tags::MAX_DECLARED, value, place);
        };
        let entry = Shape::Object(vec![
            Field::new("Key", Shape::Text(key)).required(),
            Field::new("Value", text).default(""),
        ]);
        self.within_limit(entries.len(), tags::MAX_DECLARED, place)?;
        let mut tags = Map::new();
        for (index, given) in entries.iter().enumerate() {
            let place = place.index(index);
            let Some(pair) = self.value(&entry, given, &place) else { continue };
            if let Some(key) = pair["Key"].as_str()
                && tags.insert(key.to_owned(), pair["Value"].clone()).is_some()
            {
                self.problems.add(place.key("Key").path, format!("{key} is given twice; remove one"));
            }
        }
        Some(Value::Object(tags))
    }
}

fn is_absent(shape: &Shape, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty() && !matches!(shape, Shape::Marker(_)),
        Value::String(text) => {
            text.is_empty() && !matches!(shape, Shape::Text(rule) | Shape::TextOr(rule, _) if rule.min == 0)
        }
        _ => false,
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(properties: Value) -> Result<Value, String> {
        let free_form = Shape::map(TextRule::sized(1, 20), Shape::text(0, 20), 5);
        let fields = [
            Field::new("Count", Shape::integer(0, 99)),
            Field::new("Enabled", Shape::Boolean),
            Field::new("Market", Shape::Choice(&["SPOT", "ON_DEMAND"])),
            Field::new("Every", Shape::duration(60, 3600)),
            Field::new("Settings", free_form),
            Field::new("Pin", Shape::integer(0, 9999)).secret(),
            Field::new("Tags", Shape::Tags),
            Field::new(
                "Disks",
                Shape::list(Shape::Object(vec![Field::new("Size", Shape::Number).required()]), 2),
            ),
        ];
        normalise(&fields, &properties).map(Value::Object).map_err(|problems| problems.to_string())
    }

    #[test]
    fn values_arrive_as_text_and_free_form_ones_stay_text() {
        let given = json!({"Count": "14", "Enabled": "True", "Market": "spot", "Every": "10m",
            "Settings": {"a": "14", "b": true, "c": ""}});
        let normal = json!({"Count": 14, "Enabled": true, "Market": "SPOT", "Every": 600,
            "Settings": {"a": "14", "b": "true", "c": ""}});
        assert_eq!(read(given), Ok(normal));
    }

    #[test]
    fn absent_null_and_empty_are_alike() {
        assert_eq!(
            read(json!({"Count": null, "Disks": [], "Settings": {}, "Market": "", "Tags": []})),
            Ok(json!({}))
        );
    }

    #[test]
    fn tags_are_the_same_as_a_map_or_a_list() {
        let list = json!({"Tags": [{"Key": "b", "Value": 2}, {"Key": "a"}]});
        assert_eq!(read(list), read(json!({"Tags": {"a": "", "b": "2"}})));
    }

    #[test]
    fn users_cannot_set_our_tags() {
        for tags in [json!({"TrueUp:resource": "x"}), json!([{"Key": "trueup:resource", "Value": "x"}])] {
            assert!(read(json!({"Tags": tags})).unwrap_err().contains("cannot start with trueup:"));
        }
    }

    #[test]
    fn every_problem_is_reported_with_its_path_and_fix() {
        assert_eq!(
            read(json!({"Cuont": 1, "Every": "5s", "Disks": [{"Size": 1}, {"Sise": 2}]})).unwrap_err(),
            "Cuont: is not a property here; did you mean Count? | Every: \"5s\" is not between 1m and 1h | \
             Disks[1].Sise: is not a property here; did you mean Size? | Disks[1].Size: is required; add it"
        );
    }

    #[test]
    fn a_secret_is_never_quoted() {
        assert_eq!(
            read(json!({"Pin": "hunter2"})).unwrap_err(),
            "Pin: the value is not a whole number from 0 to 9999"
        );
    }
}
