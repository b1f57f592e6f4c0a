//! As much of CBOR (RFC 8949) as `DescribeAlarms` needs: text, small numbers, lists and maps.

use serde_json::{Map, Value};

const UNSIGNED: u8 = 0;
const TEXT: u8 = 3;
const LIST: u8 = 4;
const MAP: u8 = 5;
const TAG: u8 = 6;
const INDEFINITE: u8 = 31;
const NULL: u8 = 0xf6;
const BREAK: u8 = 0xff;
const EPOCH_SECONDS_TAG: u64 = 1;
const DEEPEST: u8 = 8;

/// Members whose names end in `Timestamp` hold epoch seconds, and are tagged as times.
pub fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::String(text) => encode_text(text, out),
        Value::Number(number) => head(UNSIGNED, number.as_u64().unwrap_or(0), out),
        Value::Array(items) => {
            head(LIST, items.len() as u64, out);
            items.iter().for_each(|item| encode(item, out));
        }
        Value::Object(members) => {
            head(MAP, members.len() as u64, out);
            for (name, member) in members {
                encode_text(name, out);
                if name.ends_with("Timestamp") {
                    head(TAG, EPOCH_SECONDS_TAG, out);
                }
                encode(member, out);
            }
        }
        Value::Bool(flag) => out.push(0xf4 + u8::from(*flag)),
        Value::Null => out.push(NULL),
    }
}

fn encode_text(text: &str, out: &mut Vec<u8>) {
    head(TEXT, text.len() as u64, out);
    out.extend(text.as_bytes());
}

fn head(major: u8, argument: u64, out: &mut Vec<u8>) {
    match u8::try_from(argument) {
        Ok(small @ 0..24) => out.push(major << 5 | small),
        _ => {
            out.push(major << 5 | 27);
            out.extend(argument.to_be_bytes());
        }
    }
}

pub fn decode(mut bytes: &[u8]) -> Option<Value> {
    item(&mut bytes, DEEPEST)
}

fn item(bytes: &mut &[u8], depth_left: u8) -> Option<Value> {
    let depth_left = depth_left.checked_sub(1)?;
    let first = *bytes.split_off_first()?;
    let mut argument = match first & 31 {
        small @ 0..24 => Some(u64::from(small)),
        width @ 24..28 => Some(
            bytes.split_off(..1 << (width - 24))?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)),
        ),
        INDEFINITE => None,
        _ => return None,
    };
    match first >> 5 {
        UNSIGNED => argument.map(Value::from),
        TEXT => str::from_utf8(bytes.split_off(..usize::try_from(argument?).ok()?)?).ok().map(Value::from),
        LIST => {
            let mut items = Vec::new();
            while has_more(&mut argument, bytes) {
                items.push(item(bytes, depth_left)?);
            }
            Some(items.into())
        }
        MAP => {
            let mut members = Map::new();
            while has_more(&mut argument, bytes) {
                members.insert(item(bytes, depth_left)?.as_str()?.to_owned(), item(bytes, depth_left)?);
            }
            Some(members.into())
        }
        TAG => item(bytes, depth_left),
        _ => (first == NULL).then_some(Value::Null),
    }
}

/// Counts down a known length, or consumes the mark that ends an unknown one.
fn has_more(remaining: &mut Option<u64>, bytes: &mut &[u8]) -> bool {
    match remaining {
        Some(0) => false,
        Some(count) => {
            *count -= 1;
            true
        }
        None => bytes.strip_prefix(&[BREAK]).map(|rest| *bytes = rest).is_none(),
    }
}
