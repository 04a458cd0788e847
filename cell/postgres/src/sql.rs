//! Statements with their parameters. Values are only ever bound, never written into the text.

use std::{fmt, time::SystemTime};

use oml_domain::{Blind, Fence, Name, ReadScope, TenantId, Timestamp};
use tokio_postgres::types::ToSql;

/// A Rust value with its SQL type.
pub trait Value: ToSql + Send + Sync {
    const TYPE: &'static str;
    const ARRAY: &'static str = "";
}

macro_rules! values {
    ($($rust:ty => $sql:literal,)*) => {$(
        impl Value for $rust {
            const TYPE: &'static str = $sql;
        }
    )*};
}

values! {
    bool => "boolean",
    i16 => "smallint",
    i32 => "integer",
    i64 => "bigint",
    &str => "text",
    String => "text",
    &[u8] => "bytea",

    uuid::Uuid => "uuid",
    SystemTime => "timestamptz",
    f32 => "real",
}

impl Value for Vec<u8> {
    const TYPE: &'static str = "bytea";
}

impl<T: Value> Value for Option<T> {
    const TYPE: &'static str = T::TYPE;
}

impl<T: Value> Value for Vec<T> {
    const TYPE: &'static str = T::TYPE;
    const ARRAY: &'static str = "[]";
}

/// A parameter's place in a statement, written with its cast.
#[derive(Clone, Copy)]
pub struct Slot(usize, &'static str, &'static str);

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}::{}{}", self.0, self.1, self.2)
    }
}

pub struct Sql<'a> {
    pub text: String,
    parameters: Vec<Box<dyn ToSql + Send + Sync + 'a>>,
}

impl<'a> Sql<'a> {
    pub fn new(tenant: TenantId) -> Self {
        Self { text: String::new(), parameters: vec![Box::new(tenant.uuid())] }
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    pub fn parameters(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.parameters.iter().map(|parameter| &**parameter as _).collect()
    }

    pub fn bind<T: Value + 'a>(&mut self, value: T) -> Slot {
        self.parameters.push(Box::new(value));
        Slot(self.parameters.len(), T::TYPE, T::ARRAY)
    }

    pub fn time(&mut self, time: Timestamp) -> Slot {
        self.bind(SystemTime::from(time))
    }

    pub fn count(&mut self, count: usize) -> Slot {
        self.bind(i64::try_from(count).unwrap_or(i64::MAX))
    }

    /// An array with one value for each item.
    pub fn each<I: IntoIterator, T: Value + 'a>(&mut self, items: I, value: impl FnMut(I::Item) -> T) -> Slot {
        self.bind(items.into_iter().map(value).collect::<Vec<_>>())
    }

    pub fn names(&mut self, names: &'a [Name]) -> Slot {
        self.each(names, Name::as_str)
    }

    /// The condition that the index row `row` is in scope.
    pub fn in_scope(&mut self, scope: &'a ReadScope, row: &str) -> String {
        let workareas = self.names(&scope.workareas);
        format!("{row}.workarea = any({workareas}) and {}", self.within(scope, row, &format!("{row}.subject"), "doc"))
    }

    /// The condition that the memory `m`, whose workarea is in scope, is in scope itself.
    pub fn memory_within(&mut self, scope: &'a ReadScope) -> String {
        self.within(
            scope,
            "m",
            "coalesce((select l.subject from labels l where l.memory = m.id and l.tenant = $1), 0)",
            "seq",
        )
    }

    fn within(&mut self, scope: &'a ReadScope, row: &str, subject: &str, doc: &str) -> String {
        let mut condition =
            format!("{row}.tenant = $1 and {row}.fence = any({})", self.each(&scope.fences, |fence| fence.0));
        if let Some(exactly) = &scope.self_signed {
            condition += &format!(
                " and ({row}.fence <> {} or {row}.workarea = {})",
                Fence::SELF_SIGNED.0,
                self.bind(exactly.as_str())
            );
        }
        if !scope.shadows.is_empty() {
            condition += &format!(" and {row}.{doc} <> all({})", self.each(&scope.shadows, |shadow| shadow.doc));
        }
        if let Some(pin) = scope.pin {
            condition += &format!(" and {subject} = any({})", self.bind(vec![Blind::NONE.0, pin.0]));
        }
        if !scope.subjectless.is_empty() {
            condition += &format!(" and ({row}.workarea <> all({}) or {subject} = 0)", self.names(&scope.subjectless));
        }
        condition
    }
}

/// An array literal, for a column of arrays: SQL has no arrays of arrays that differ in length.
pub fn literal<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("{{{}}}", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(","))
}

/// A select list that turns arrays of one length into rows, each value with the cast that is given.
pub fn zip(arrays: impl IntoIterator<Item = Slot>, cast: &str) -> String {
    arrays.into_iter().map(|array| format!("unnest({array}){cast}")).collect::<Vec<_>>().join(", ")
}
