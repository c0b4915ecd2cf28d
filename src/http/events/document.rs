//! Finding the events in a body.
//!
//! JSON Lines, one object and one array are all a run of objects and arrays of objects, so one
//! reader takes them all, whichever of the types the request declares.

use super::fields::{Defaults, EventFields};
use crate::error::{Error, Quoted, Result};
use crate::store::{Event, EventPosition};

/// The events of a body, one at a time. Nothing is to be read after an error.
pub(crate) struct Document<'a, 'b> {
    rest: &'a str,
    line: u32,
    /// Inside an array, how many of its events have been read.
    elements: Option<u32>,
    defaults: Defaults<'b>,
}

impl<'a> Iterator for Document<'a, '_> {
    type Item = Result<Event<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let elements = self.elements;
            match elements {
                None if self.is_at_end() => return None,
                None if self.take('[') => self.elements = Some(0),
                None => return Some(self.event()),
                Some(_) if self.take(']') => self.elements = None,
                Some(read) if read == 0 || self.take(',') => {
                    self.elements = Some(read + 1);
                    return Some(self.event());
                }
                Some(_) => {
                    return Some(Err(self
                        .expected("`,` or `]`")
                        .at(EventPosition::Line(self.line))));
                }
            }
        }
    }
}

fn decode(body: &[u8]) -> Result<&str> {
    let problem = match body {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 1..=255, ..] | [1..=255, 0, ..] => {
            "the body is UTF-16; save it as UTF-8".to_owned()
        }
        [0x1f, 0x8b, ..] => "the body is compressed with gzip; send it uncompressed".to_owned(),
        _ => match str::from_utf8(body) {
            Ok(text) => return Ok(text),
            Err(cause) => {
                let valid = body.iter().take(cause.valid_up_to());
                let line = 1 + valid.filter(|byte| **byte == b'\n').count();
                format!("line {line}: it is not UTF-8; save the events as UTF-8")
            }
        },
    };
    Err(Error::invalid(problem))
}

impl<'a, 'b> Document<'a, 'b> {
    pub fn new(body: &'a [u8], defaults: Defaults<'b>) -> Result<Self> {
        Ok(Self {
            rest: decode(body)?,
            line: 1,
            elements: None,
            defaults,
        })
    }

    fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.line += passed.bytes().filter(|byte| *byte == b'\n').count() as u32;
        self.rest = rest;
    }

    /// Skips white space, and byte-order marks, which joined files have in their middle too.
    fn is_at_end(&mut self) -> bool {
        let blanks = [' ', '\t', '\r', '\n', '\u{feff}'];
        self.advance(self.rest.len() - self.rest.trim_start_matches(blanks).len());
        self.rest.is_empty()
    }

    fn take(&mut self, mark: char) -> bool {
        let is_next = !self.is_at_end() && self.rest.starts_with(mark);
        if is_next {
            self.advance(mark.len_utf8());
        }
        is_next
    }

    fn event(&mut self) -> Result<Event<'a>> {
        let is_object = !self.is_at_end() && self.rest.starts_with('{');
        let line = self.line;
        let place = match self.elements {
            Some(element) => EventPosition::Element { line, element },
            None => EventPosition::Line(line),
        };
        if !is_object {
            let expected = self.expected(r#"an event such as {"op":"put","topic":"orders"}"#);
            return Err(expected.at(place));
        }
        let mut values =
            serde_json::Deserializer::from_str(self.rest).into_iter::<EventFields<'_>>();
        let fields = values.next().transpose().map_err(syntax);
        let event = fields
            .and_then(|fields| fields.unwrap_or_default().event(place, &mut self.defaults))
            .map_err(|error| error.at(place))?;
        self.advance(values.byte_offset());
        Ok(event)
    }

    fn expected(&self, what: &str) -> Error {
        Error::invalid(match self.rest.lines().next() {
            Some(found) => format!("expected {what}, but found {}", Quoted(found)),
            None => format!("expected {what}, but the body ends; is it cut short?"),
        })
    }
}

fn syntax(cause: serde_json::Error) -> Error {
    if cause.is_eof() {
        return Error::invalid("the body ends inside this event; is it cut short?");
    }
    // Serde's position counts from the start of the event, and would be mistaken for a position in
    // the body.
    let message = cause.to_string();
    let problem = message.split(" at line ").next().unwrap_or_default();
    Error::invalid(format!("the event is not valid JSON: {problem}"))
}
