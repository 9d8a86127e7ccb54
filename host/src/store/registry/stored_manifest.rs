//! A manifest as Redis has it, which a newer jobcell may have written.

use std::ops::Deref;

use serde::de::{Deserializer, Error as _, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::config::{ClassPolicy, Manifest};

/// It is written back as it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredManifest {
    json: Value,
    known: Manifest,
    /// Keys that this jobcell ignores.
    pub unknown_keys: Vec<String>,
    /// Why only its name and classes could be read, if that is so.
    pub fault: Option<String>,
}

impl From<Manifest> for StoredManifest {
    fn from(known: Manifest) -> Self {
        Self { json: json!(known), known, unknown_keys: Vec::new(), fault: None }
    }
}

impl Deref for StoredManifest {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.known
    }
}

impl Serialize for StoredManifest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StoredManifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Map::deserialize(deserializer)?;
        let (mut known, mut unknown_keys) = (Value::Object(json.clone()), Vec::new());
        take_unknown::<Manifest>(&mut known, &mut unknown_keys);
        for table in known.get_mut("class").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
            take_unknown::<ClassPolicy>(table, &mut unknown_keys);
        }
        let (known, fault) = match Manifest::deserialize(&known) {
            Ok(known) => (known, None),
            Err(fault) => {
                let outline = Manifest::deserialize(json!({ "name": known["name"], "classes": known["classes"] }));
                (outline.map_err(D::Error::custom)?, Some(fault.to_string()))
            }
        };
        Ok(Self { json: json.into(), known, unknown_keys, fault })
    }
}

/// Leaves in `table` only the keys that are fields of `T`.
fn take_unknown<'de, T: Deserialize<'de>>(table: &mut Value, unknown: &mut Vec<String>) {
    let mut fields: &[&str] = &[];
    let _ = T::deserialize(FieldNames(&mut fields));
    if let Some(table) = table.as_object_mut() {
        unknown.extend(table.keys().filter(|key| !fields.contains(&key.as_str())).cloned());
        table.retain(|key, _| fields.contains(&key.as_str()));
    }
}

/// Notes the fields that a struct asks it for.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = serde::de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(Self::Error::custom("there are no values"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct seq
        tuple tuple_struct map enum identifier ignored_any
    }
}
