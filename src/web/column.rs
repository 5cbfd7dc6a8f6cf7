//! The columns by which a list can be sorted. Each is declared once, for pages, downloads and the API.

use std::time::{Duration, SystemTime};

use cmak_model::LOAD_NOT_MEASURED;

/// What a row has in a column. It borrows from the row, so sorting allocates nothing for it.
#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Text(&'a str),
    Integer(i64),
    /// A number that names something, and so is written without separators.
    Id(i64),
    Bytes(i64),
    Duration(Duration),
    /// Per second.
    Rate(f64),
    BytesPerSecond(f64),
    /// From 0 to 1.
    Ratio(f64),
    Time(SystemTime),
    /// Holds the cause. Sorts last in either order.
    Unknown(&'a str),
}

pub struct Column<R> {
    /// What `sort` is set to.
    pub key: &'static str,
    pub title: &'static str,
    pub help: &'static str,
    /// Whether it is aligned right, and sorted from the largest first.
    pub numeric: bool,
    pub value: fn(&R) -> Value<'_>,
}

/// Implemented by [`columns!`] or [`shared_columns!`].
pub trait Columns {
    /// What the columns read: the row itself, or a row of another list that it holds.
    type Source;

    /// In the order in which the API offers them as sorts.
    fn columns() -> Vec<Column<Self::Source>>;

    fn source(&self) -> &Self::Source;
}

/// Declares a row type's columns as constants of a new type. The row type may use the lifetime `'a`.
///
/// ```text
/// columns!(
///     TopicColumn,
///     TopicRow<'a>,
///     NAME = text("name", "Topic", |row| row.name.into()),
///     SIZE = number("size", "Size", |row| Value::size(row.bytes())).help("One copy of the data."),
/// );
/// ```
///
/// A table shows those that it names, in its own order. `columns!(Row)` is for a list that cannot be sorted.
macro_rules! columns {
    ($name:ident, $row:ty, $($column:ident = $kind:ident $arguments:tt $(.help($help:expr))?),+ $(,)?) => {
        pub struct $name<'a>(std::marker::PhantomData<&'a ()>);

        #[allow(private_interfaces, reason = "the row type may be private to its page")]
        impl<'a> $name<'a> {
            $(pub const $column: $crate::web::column::Column<$row> =
                $crate::web::column::Column::<$row>::$kind $arguments $(.help($help))?;)+
        }

        $crate::web::column::columns!(@implement $row, vec![$($name::$column),+]);
    };
    (@implement $row:ty, $all:expr) => {
        #[allow(clippy::extra_unused_lifetimes, reason = "not every row type borrows")]
        impl<'a> $crate::web::column::Columns for $row {
            type Source = Self;

            fn columns() -> Vec<$crate::web::column::Column<Self>> {
                $all
            }

            fn source(&self) -> &Self {
                self
            }
        }
    };
    ($row:ty) => {
        $crate::web::column::columns!(@implement $row, Vec::new());
    };
}

/// Gives a row type the columns of the row that it holds in a field.
macro_rules! shared_columns {
    ($row:ty, $source:ty, $field:tt) => {
        impl<'a> $crate::web::column::Columns for $row {
            type Source = $source;

            fn columns() -> Vec<$crate::web::column::Column<$source>> {
                <$source as $crate::web::column::Columns>::columns()
            }

            fn source(&self) -> &$source {
                &self.$field
            }
        }
    };
}

pub(crate) use columns;
pub(crate) use shared_columns;

impl<R> Column<R> {
    pub const fn text(key: &'static str, title: &'static str, value: fn(&R) -> Value<'_>) -> Self {
        Self { key, title, help: "", numeric: false, value }
    }

    pub const fn number(key: &'static str, title: &'static str, value: fn(&R) -> Value<'_>) -> Self {
        Self { key, title, help: "", numeric: true, value }
    }

    pub const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    /// For a table that has another word for it.
    pub const fn titled(self, title: &'static str) -> Self {
        Self { title, ..self }
    }

    /// For a table that draws a number as a bar.
    pub const fn aligned_left(self) -> Self {
        Self { numeric: false, ..self }
    }
}

impl<'a> Value<'a> {
    /// The size of replicas on disk.
    pub fn size(bytes: Option<i64>) -> Self {
        bytes.map_or(Self::Unknown("a broker that holds it has not reported its size"), Self::Bytes)
    }

    pub fn rate(per_second: Option<f64>) -> Self {
        per_second.map(Self::Rate).into()
    }

    /// A partition's traffic, or a sum of those.
    pub fn traffic(per_second: Option<f32>) -> Self {
        per_second.map_or(Self::Unknown(LOAD_NOT_MEASURED), |rate| Self::BytesPerSecond(rate.into()))
    }

    pub fn ratio(ratio: Option<f64>) -> Self {
        ratio.map(Self::Ratio).into()
    }

    /// Gives the cause, if the value is unknown.
    pub fn or_unknown(self, cause: &'a str) -> Self {
        if matches!(self, Self::Unknown(_)) { Self::Unknown(cause) } else { self }
    }
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<i32> for Value<'_> {
    fn from(value: i32) -> Self {
        Self::Integer(value.into())
    }
}

impl From<usize> for Value<'_> {
    fn from(value: usize) -> Self {
        Self::Integer(value.try_into().unwrap_or(i64::MAX))
    }
}

impl From<u64> for Value<'_> {
    fn from(value: u64) -> Self {
        Self::Integer(value.try_into().unwrap_or(i64::MAX))
    }
}

impl From<Duration> for Value<'_> {
    fn from(time: Duration) -> Self {
        Self::Duration(time)
    }
}

impl From<SystemTime> for Value<'_> {
    fn from(at: SystemTime) -> Self {
        Self::Time(at)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(value: &'a str) -> Self {
        Self::Text(value)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown("not read yet"), Into::into)
    }
}
