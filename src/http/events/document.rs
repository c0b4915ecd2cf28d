//! Finding the events in a body.
//!
//! JSON Lines, one object and one array are all a run of objects and arrays of objects, so one
//! reader takes them all, whichever of the types the request declares.

use super::fields::{Defaults, Fields};
use crate::error::{Error, Quoted, Result};
use crate::store::Event;

pub(super) struct Document<'a> {
    /// An event's `line` is its number here, since an array may hold many on one line.
    pub events: Vec<Event<'a>>,
    places: Vec<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    line: u32,
    /// Its position in an array, counted from 1.
    element: Option<u32>,
}

impl Place {
    fn of(self, error: Error) -> Error {
        match self.element {
            Some(element) => error.at(format_args!("line {}, event {element}", self.line)),
            None => error.at(format_args!("line {}", self.line)),
        }
    }
}

impl<'a> Document<'a> {
    pub fn parse(body: &'a [u8], defaults: Defaults<'_>) -> Result<Self> {
        let mut scanner = Scanner {
            rest: decode(body)?,
            line: 1,
            defaults,
            document: Self {
                events: Vec::new(),
                places: Vec::new(),
            },
        };
        while !scanner.is_at_end() {
            match scanner.take('[') {
                true => scanner.array()?,
                false => scanner.event(None)?,
            }
        }
        Ok(scanner.document)
    }

    /// Turns the event's number in an error from the store into its place in the body.
    pub fn locate(&self, error: Error) -> Error {
        let message = error.to_string();
        let located = || {
            let (number, problem) = message.strip_prefix("line ")?.split_once(": ")?;
            let place = self
                .places
                .get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
            Some(place.of(Error::new(error.kind(), problem)))
        };
        located().unwrap_or(error)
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

struct Scanner<'a, 'b> {
    rest: &'a str,
    line: u32,
    defaults: Defaults<'b>,
    document: Document<'a>,
}

impl Scanner<'_, '_> {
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

    fn array(&mut self) -> Result<()> {
        if self.take(']') {
            return Ok(());
        }
        let mut element = 0;
        loop {
            element += 1;
            self.event(Some(element))?;
            if self.take(']') {
                return Ok(());
            }
            if !self.take(',') {
                return Err(self.place(None).of(self.expected("`,` or `]`")));
            }
        }
    }

    fn event(&mut self, element: Option<u32>) -> Result<()> {
        if self.is_at_end() || !self.rest.starts_with('{') {
            let expected = self.expected(r#"an event such as {"op":"put","topic":"orders"}"#);
            return Err(self.place(element).of(expected));
        }
        let place = self.place(element);
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter::<Fields<'_>>();
        let fields = values.next().transpose().map_err(syntax);
        let number = self.document.events.len() + 1;
        let event = fields
            .and_then(|fields| fields.unwrap_or_default().event(number, &mut self.defaults))
            .map_err(|error| place.of(error))?;
        self.advance(values.byte_offset());
        self.document.events.push(event);
        self.document.places.push(place);
        Ok(())
    }

    fn place(&self, element: Option<u32>) -> Place {
        let line = self.line;
        Place { line, element }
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
    // Its position counts from the start of the event, and would be taken for one in the body.
    let message = cause.to_string();
    let problem = message.split(" at line ").next().unwrap_or_default();
    Error::invalid(format!("the event is not valid JSON: {problem}"))
}
