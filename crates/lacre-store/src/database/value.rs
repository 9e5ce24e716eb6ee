//! Parameters and results. Every column is an integer, text or bytes.
//!
//! With so few types, one text of a query serves both databases. A cell that does not fit its Rust
//! type is an error of its own row, whose message never quotes it.

use lacre_core::{
    DeadReason, DisabledReason, Environment, FailureKind, HoldReason, JobAction, JobStatus,
    KeyScope, Locale, RowId, Timestamp,
};

use crate::{NodeId, Realm, Result, StoreError, TenantId, WebhookId};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// The right side of `= ANY($1)`.
    Ints(&'a [i64]),
}

pub(crate) trait ToValue {
    fn to_value(&self) -> Value<'_>;
}

macro_rules! params {
    ($($value:expr),* $(,)?) => {
        [$($crate::database::ToValue::to_value(&$value)),*]
    };
}
pub(crate) use params;

/// A result row, read from left to right.
pub(crate) struct Row<'a>(pub std::slice::Iter<'a, Value<'a>>);

impl Row<'_> {
    pub fn take<T: FromCell>(&mut self) -> Result<T> {
        self.0.next().and_then(|cell| T::from_cell(*cell)).ok_or_else(|| {
            StoreError::Corrupt(format!("a column is not a {}", std::any::type_name::<T>()))
        })
    }

    pub fn take_json<T: serde::de::DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(&self.take::<String>()?)?)
    }
}

pub(crate) trait FromCell: Sized {
    fn from_cell(cell: Value) -> Option<Self>;
}

macro_rules! column {
    ($type:ty, $variant:ident, |$this:ident| $to:expr, |$cell:ident| $from:expr) => {
        impl ToValue for $type {
            fn to_value(&self) -> Value<'_> {
                let $this = self;
                Value::$variant($to)
            }
        }

        impl FromCell for $type {
            fn from_cell(cell: Value) -> Option<Self> {
                let Value::$variant($cell) = cell else { return None };
                $from
            }
        }
    };
}

column!(i64, Int, |this| *this, |cell| Some(cell));
column!(u16, Int, |this| i64::from(*this), |cell| cell.try_into().ok());
column!(u32, Int, |this| i64::from(*this), |cell| cell.try_into().ok());
column!(u64, Int, |this| this.cast_signed(), |cell| cell.try_into().ok());
column!(usize, Int, |this| *this as i64, |cell| cell.try_into().ok());
column!(bool, Int, |this| i64::from(*this), |cell| Some(cell != 0));
column!(Timestamp, Int, |this| this.millis(), |cell| Some(Self::from_millis(cell)));
column!(String, Text, |this| this, |cell| Some(cell.to_owned()));
column!(Vec<u8>, Bytes, |this| this, |cell| Some(cell.to_owned()));

macro_rules! key_columns {
    ($($type:ty),+) => { $(column!($type, Int, |this| this.0, |cell| Some(Self(cell)));)+ };
}
key_columns!(RowId, NodeId, Realm, TenantId, WebhookId);

macro_rules! word_columns {
    ($($type:ty),+) => { $(column!($type, Text, |this| this.as_str(), |cell| cell.parse().ok());)+ };
}
word_columns!(
    DeadReason,
    DisabledReason,
    Environment,
    FailureKind,
    HoldReason,
    JobAction,
    JobStatus,
    KeyScope,
    Locale
);

impl ToValue for str {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl ToValue for [u8] {
    fn to_value(&self) -> Value<'_> {
        Value::Bytes(self)
    }
}

impl ToValue for Vec<i64> {
    fn to_value(&self) -> Value<'_> {
        Value::Ints(self)
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value<'_> {
        T::to_value(self)
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Value) -> Option<Self> {
        match cell {
            Value::Null => Some(None),
            cell => T::from_cell(cell).map(Some),
        }
    }
}
