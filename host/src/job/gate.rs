//! What a held job waits for.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gate {
    /// A handler for this class.
    Class(String),
    /// Its turn with this handler.
    Handler(String),
    /// The same, for the classes of a pattern that has limits of its own.
    HandlerClass(String, String),
    /// A place to run apart from others that were there when workers died.
    Suspects,
    /// Room in Redis for what it writes.
    Room,
}

/// The lanes of one gate take turns.
#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    pub gate: Gate,
    pub key: String,
}

impl From<Gate> for Lane {
    fn from(gate: Gate) -> Self {
        Self { gate, key: String::new() }
    }
}

impl Lane {
    pub fn reason(&self) -> String {
        if self.key.is_empty() { self.gate.reason() } else { format!("{}, for {}", self.gate.reason(), self.key) }
    }
}

impl Gate {
    pub fn handler(&self) -> Option<&str> {
        if let Self::Handler(name) | Self::HandlerClass(name, _) = self { Some(name) } else { None }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::Class(class) => format!("no handler serves {class}"),
            Self::Handler(name) => format!("waiting for a turn with handler {name}"),
            Self::HandlerClass(name, class) => format!("waiting for a turn with handler {name}, as {class}"),
            Self::Room => "waiting for room in Redis".to_owned(),
            Self::Suspects => "running apart after a worker died".to_owned(),
        }
    }
}

/// The gate's name in Redis.
impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Class(class) => write!(f, "class:{class}"),
            Self::Handler(name) => write!(f, "handler:{name}"),
            Self::HandlerClass(name, class) => write!(f, "handler:{name}:{class}"),
            Self::Room => f.write_str("room"),
            Self::Suspects => f.write_str("suspects"),
        }
    }
}

impl std::str::FromStr for Gate {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        match name.split_once(':') {
            Some(("class", class)) => Ok(Self::Class(class.to_owned())),
            Some(("handler", name)) => Ok(match name.split_once(':') {
                Some((name, class)) => Self::HandlerClass(name.to_owned(), class.to_owned()),
                None => Self::Handler(name.to_owned()),
            }),
            _ if name == "room" => Ok(Self::Room),
            _ if name == "suspects" => Ok(Self::Suspects),
            _ => anyhow::bail!("{name:?} is not a gate"),
        }
    }
}

crate::text::serde_as_text!(Gate, "a gate");
