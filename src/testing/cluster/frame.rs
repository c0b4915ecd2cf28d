//! Requests from bytes, and replies to bytes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub code: i64,
    pub fields: BTreeMap<String, String>,
    pub body: Vec<u8>,
    pub(super) is_binary: bool,
    opaque: i64,
}

impl Request {
    /// Takes the first frame off `bytes`, if it is whole.
    pub(super) fn take(bytes: &mut &[u8]) -> Option<Self> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (mut frame, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        *bytes = rest;
        let is_binary = number(&mut frame, 1) == 1;
        let header = sized(&mut frame, 3);
        let read = if is_binary { binary } else { textual };
        let (code, opaque, fields) = read(header);
        Some(Self {
            code,
            fields,
            body: frame.to_vec(),
            is_binary,
            opaque,
        })
    }
}

type Header = (i64, i64, BTreeMap<String, String>);

fn textual(header: &[u8]) -> Header {
    let mut header: Value = serde_json::from_slice(header).unwrap();
    let fields: Option<_> = serde_json::from_value(header["extFields"].take()).unwrap();
    let number = |name: &str| header[name].as_i64().unwrap();
    (number("code"), number("opaque"), fields.unwrap_or_default())
}

fn binary(mut header: &[u8]) -> Header {
    let [code, _language, _version, opaque, _flag] =
        [2, 1, 2, 4, 4].map(|width| number(&mut header, width));
    let _remark = sized(&mut header, 4);
    let (mut pairs, mut fields) = (sized(&mut header, 4), BTreeMap::new());
    while !pairs.is_empty() {
        let [name, value] =
            [2, 4].map(|width| String::from_utf8(sized(&mut pairs, width).to_vec()).unwrap());
        fields.insert(name, value);
    }
    (code, opaque, fields)
}

fn number(bytes: &mut &[u8], width: usize) -> i64 {
    let digits = bytes.split_off(..width).unwrap().iter();
    digits.fold(0, |number, byte| number << 8 | i64::from(*byte))
}

fn sized<'a>(bytes: &mut &'a [u8], width: usize) -> &'a [u8] {
    let length = number(bytes, width) as usize;
    bytes.split_off(..length).unwrap()
}

#[derive(Debug, Default)]
pub(super) struct Reply {
    code: i16,
    remark: String,
    field: Option<(&'static str, u64)>,
    body: String,
}

impl Reply {
    pub fn body(body: String) -> Self {
        Self {
            body,
            ..Self::default()
        }
    }

    pub fn offset(offset: u64) -> Self {
        Self::default().with_field("offset", offset)
    }

    pub fn with_field(self, name: &'static str, value: u64) -> Self {
        Self {
            field: Some((name, value)),
            ..self
        }
    }

    pub fn error(code: i16, remark: impl Into<String>) -> Self {
        Self {
            code,
            remark: remark.into(),
            ..Self::default()
        }
    }

    pub fn unsupported(request: &Request) -> Self {
        Self::error(3, format!(" request type {} not supported", request.code))
    }

    pub fn encode(&self, request: &Request, version: i16, is_binary: bool) -> Vec<u8> {
        let header = match is_binary {
            true => self.binary(request, version),
            false => self.textual(request, version),
        };
        let kind = u32::from(is_binary) << 24 | header.len() as u32;
        prefixed(&[&kind.to_be_bytes(), &header[..], self.body.as_bytes()].concat())
    }

    fn textual(&self, request: &Request, version: i16) -> Vec<u8> {
        let mut header = json!({
            "code": self.code, "flag": 1, "language": "JAVA", "opaque": request.opaque,
            "serializeTypeCurrentRPC": "JSON", "version": version,
        });
        if let Some((name, value)) = self.field {
            header["extFields"] = json!({name: value.to_string()});
        }
        if !self.remark.is_empty() {
            header["remark"] = json!(self.remark);
        }
        header.to_string().into_bytes()
    }

    fn binary(&self, request: &Request, version: i16) -> Vec<u8> {
        let field = |(name, value): (&str, u64)| {
            [
                &(name.len() as u16).to_be_bytes()[..],
                name.as_bytes(),
                &prefixed(value.to_string().as_bytes()),
            ]
            .concat()
        };
        [
            &self.code.to_be_bytes()[..],
            &[0],
            &version.to_be_bytes(),
            &(request.opaque as i32).to_be_bytes(),
            &1_i32.to_be_bytes(),
            &prefixed(self.remark.as_bytes()),
            &prefixed(&self.field.map(field).unwrap_or_default()),
        ]
        .concat()
    }
}

fn prefixed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// The members of an object. Its keys need not be strings, so serde cannot write it.
pub(super) fn members(members: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", Vec::from_iter(members).join(","))
}
