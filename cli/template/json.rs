//! JSON as the events of a YAML parser, which itself trips over tabs and surrogate pairs.

use saphyr_parser::{Event, ScalarStyle};
use serde::de::IgnoredAny;

use super::Finding;

pub fn events(text: &str) -> Result<Vec<(Event<'static>, usize)>, Finding> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| explain(text, &error))?;

    // The text is well formed, so punctuation between the values can be passed over.
    let (mut events, mut line, mut rest) = (Vec::new(), 1, text);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        let event = match first {
            '{' => Some(Event::MappingStart(0, None)),
            '}' => Some(Event::MappingEnd),
            '[' => Some(Event::SequenceStart(0, None)),
            ']' => Some(Event::SequenceEnd),
            '"' => {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
                let string = strings.next().transpose().map_err(|error| malformed(line, &error))?;
                length = strings.byte_offset().max(1);
                string.map(|string| Event::Scalar(string.into(), ScalarStyle::DoubleQuoted, 0, None))
            }
            ',' | ':' | ' ' | '\t' | '\n' => None,
            _ => {
                length = rest.find([',', ']', '}', ' ', '\t', '\n']).unwrap_or(rest.len());
                Some(Event::Scalar(rest[..length].to_owned().into(), ScalarStyle::Plain, 0, None))
            }
        };
        events.extend(event.map(|event| (event, line)));
        line += usize::from(first == '\n');
        rest = &rest[length..];
    }
    Ok(events)
}

/// Names the slips that people make most, for which the parser's own words are no help.
fn explain(text: &str, error: &serde_json::Error) -> Finding {
    let earlier_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = earlier_lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    match text.split_at_checked(offset) {
        Some((_, rest)) if rest.starts_with(['/', '#']) => {
            Finding::error(error.line(), "JSON has no comments; remove this one, or write YAML")
        }
        Some((before, rest)) if before.trim_end().ends_with(',') && rest.starts_with([']', '}']) => {
            Finding::error(before.trim_end().lines().count(), "JSON allows no trailing comma; remove it")
        }
        Some((_, rest)) if rest.starts_with("NaN") || rest.starts_with("Infinity") => {
            Finding::error(error.line(), "JSON has no NaN or Infinity; write a number")
        }
        _ => malformed(error.line(), error),
    }
}

fn malformed(line: usize, error: &serde_json::Error) -> Finding {
    let cause = error.to_string();
    let cause = cause.split(" at line ").next().unwrap_or_default();
    Finding::error(line, format!("the JSON is malformed: {cause}"))
}
