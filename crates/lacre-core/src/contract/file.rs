//! The keys of a contract file, once it is merged with those that it extends.

use std::{fmt, marker::PhantomData, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{
        MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};
use serde_json::{Map, Value};
use toml::Spanned;

use super::{
    AddedValue, DeliveryPolicy, DisablePolicy, NoticePolicy, RotationPolicy, WebhookPolicy,
    value::Period,
};
use crate::IdFormat;

pub type Text = Spanned<String>;

/// A problem, and where in the loaded files it is.
pub struct Fault {
    pub span: Range<usize>,
    /// Text to look for from there on, since a template or a section covers many lines.
    pub near: String,
    pub problem: String,
}

impl Fault {
    pub fn new(span: Range<usize>, problem: impl fmt::Display) -> Self {
        Self { span, near: String::new(), problem: problem.to_string() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContractFile {
    pub name: Text,
    pub extends: Option<String>,
    #[serde(default)]
    pub description: String,
    pub body: BodySection,
    pub headers: Spanned<Table<Text>>,
    #[serde(default)]
    pub default_headers: Table<Text>,
    pub signature: Spanned<Signatures>,
    pub secret: Option<Spanned<SecretSection>>,
    pub delivery: DeliveryPolicy,
    pub rotation: Option<Spanned<RotationPolicy>>,
    #[serde(default)]
    pub disabling: DisablePolicy,
    #[serde(default)]
    pub notices: NoticePolicy,
    #[serde(default)]
    pub webhooks: WebhookPolicy,
    #[serde(default)]
    pub added: Table<AddedValue>,
    #[serde(default)]
    pub test: TestSection,
    #[serde(default)]
    pub definitions: Map<String, Value>,
    #[serde(default)]
    pub events: Table<EventSection>,
    #[serde(default)]
    pub scenarios: Table<ScenarioSection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BodySection {
    pub template: Text,
    pub event_id: Option<Spanned<IdFormat>>,
    pub delivery_id: Option<Spanned<IdFormat>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignatureSection {
    pub header: Option<Text>,
    pub signed: Text,
    pub algorithm: Option<Text>,
    pub encoding: Option<Text>,
    pub entry: Option<Text>,
    pub separator: Option<Text>,
    pub tolerance: Option<Period>,
    pub key: Option<Text>,
}

/// One `[signature]`, or several `[[signature]]`.
pub struct Signatures(pub Vec<SignatureSection>);

impl<'de> Deserialize<'de> for Signatures {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMore;

        impl<'de> Visitor<'de> for OneOrMore {
            type Value = Vec<SignatureSection>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a table, or an array of tables")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(|one| vec![one])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_any(OneOrMore).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretSection {
    pub prefix: Option<String>,
    pub encoding: Option<Text>,
    pub key: Option<Text>,
    pub public_prefix: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestSection {
    pub data: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventSection {
    pub description: String,
    pub description_es: Option<String>,
    /// A table, or JSON in a string.
    pub schema: Spanned<Value>,
    pub example: Text,
    #[serde(default)]
    pub links: Table<Period>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScenarioSection {
    pub description: String,
    pub events: Vec<StepSection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepSection {
    #[serde(rename = "type")]
    pub event_type: Text,
    pub data: Option<Text>,
}

/// A table whose keys the author chooses, in the order written.
pub struct Table<T>(pub Vec<(Text, T)>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
            type Value = Table<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a table")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Table<T>, A::Error> {
                let entries = std::iter::from_fn(|| map.next_entry().transpose());
                entries.collect::<Result<_, _>>().map(Table)
            }
        }

        deserializer.deserialize_map(InOrder(PhantomData))
    }
}
