//! From a file's bytes to text, however an editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;

use super::Finding;

/// CloudFormation's own limit.
pub const MAX_BYTES: usize = 1024 * 1024;
/// The most that a template within the limit can take up, in UTF-32 with its byte-order mark.
const MAX_FILE_BYTES: usize = 4 * MAX_BYTES + 4;

pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Gives text without a byte-order mark, whose lines end in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Finding> {
    let too_large =
        || Finding::error(1, "the template is over 1 MB, CloudFormation's limit; split it into stacks");
    if bytes.len() > MAX_FILE_BYTES {
        return Err(too_large());
    }
    // A template starts with an ASCII character, so its zero bytes give a wide encoding away.
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes),
        [0, 0, ..] => utf32(bytes, u32::from_be_bytes),
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(bytes, u16::from_be_bytes),
        _ => Some(utf8(bytes)?.to_owned()),
    };
    let text =
        text.ok_or_else(|| Finding::error(1, "the file is not whole UTF-16 or UTF-32; save it as UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if text.len() > MAX_BYTES {
        return Err(too_large());
    }
    match text.char_indices().find(|(_, c)| c.is_ascii_control() && !matches!(c, '\n' | '\t' | '\u{7f}')) {
        Some((at, stray)) => Err(Finding::error(
            line_at(text.as_bytes(), at),
            format!("the control character U+{:04X} cannot be in a template; remove it", u32::from(stray)),
        )),
        None => Ok(text),
    }
}

fn utf8(bytes: &[u8]) -> Result<&str, Finding> {
    str::from_utf8(bytes).map_err(|error| {
        let line = line_at(bytes, error.valid_up_to());
        Finding::error(line, "this line is not UTF-8 (Windows-1252, perhaps); save the file as UTF-8")
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok).collect()
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().copied().map(unit).map(char::from_u32).collect()
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count()
}
