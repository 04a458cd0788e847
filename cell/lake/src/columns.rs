//! The tables' columns, each declared once for the schema, for writing and for reading.

use std::sync::Arc;

use deltalake_core::{
    DataType as DeltaType, StructField,
    arrow::{
        array::{
            Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch,
            StringArray, TimestampMicrosecondArray,
        },
        compute::cast,
        datatypes::{
            DataType, Date32Type, Field, Float64Type, Int64Type, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType,
        },
        error::ArrowError,
    },
};
use oml_app::{
    lake::{BronzeRow, GoldRow, Rows, SilverRow},
    ports::Table,
};
use oml_domain::{
    Timestamp,
    lake::{Day, Measure::*},
};

pub const PARTITION: &str = "tenant";

/// The type of a column.
trait Value: Sized {
    const IS_OPTIONAL: bool = false;

    fn types() -> (DeltaType, DataType);
    fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef
    where
        Self: 'a;
    /// `array` is of the type that `types` gives.
    fn get(array: &dyn Array, at: usize) -> Option<Self>;
}

macro_rules! values {
    ($($rust:ty: $delta:ident, $arrow:expr, $array:ty, |$value:ident| $put:expr, |$from:ident, $at:ident| $get:expr;)*) => {$(
        impl Value for $rust {
            fn types() -> (DeltaType, DataType) {
                (DeltaType::$delta, $arrow)
            }

            fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
                Arc::new(values.map(|value| value.map(|$value| $put)).collect::<$array>())
            }

            fn get($from: &dyn Array, $at: usize) -> Option<Self> {
                $from.is_valid($at).then(|| $get)
            }
        }
    )*};
}

values! {
    bool: BOOLEAN, DataType::Boolean, BooleanArray, |value| *value, |array, at| array.as_boolean().value(at);
    i64: LONG, DataType::Int64, Int64Array, |value| *value, |array, at| array.as_primitive::<Int64Type>().value(at);
    f64: DOUBLE, DataType::Float64, Float64Array, |value| *value, |array, at| array.as_primitive::<Float64Type>().value(at);
    Day: DATE, DataType::Date32, Date32Array, |day| day.0, |array, at| Day(array.as_primitive::<Date32Type>().value(at));
    String: STRING, DataType::Utf8, StringArray, |text| text, |array, at| array.as_string::<i32>().value(at).to_owned();
    Vec<u8>: BINARY, DataType::Binary, BinaryArray, |bytes| bytes, |array, at| array.as_binary::<i32>().value(at).to_vec();
}

impl Value for Timestamp {
    fn types() -> (DeltaType, DataType) {
        (DeltaType::TIMESTAMP, DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())))
    }

    fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        Arc::new(
            values
                .map(|time| time.map(|time| time.micros()))
                .collect::<TimestampMicrosecondArray>()
                .with_timezone("UTC"),
        )
    }

    fn get(array: &dyn Array, at: usize) -> Option<Self> {
        array.is_valid(at).then(|| Self::from_micros(array.as_primitive::<TimestampMicrosecondType>().value(at)))
    }
}

impl<T: Value> Value for Option<T> {
    const IS_OPTIONAL: bool = true;

    fn types() -> (DeltaType, DataType) {
        T::types()
    }

    fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef
    where
        T: 'a,
    {
        T::array(values.map(|value| value?.as_ref()))
    }

    fn get(array: &dyn Array, at: usize) -> Option<Self> {
        Some(T::get(array, at))
    }
}

type Write<R> = Box<dyn Fn(&[R]) -> ArrayRef>;
type Read<R> = Box<dyn Fn(&mut R, &dyn Array, usize) -> Option<()>>;

struct Column<R> {
    name: &'static str,
    types: (DeltaType, DataType),
    is_optional: bool,
    write: Write<R>,
    read: Read<R>,
}

fn column<R: 'static, T: Value + 'static>(
    name: &'static str,
    get: fn(&R) -> &T,
    set: fn(&mut R) -> &mut T,
) -> Column<R> {
    Column {
        name,
        types: T::types(),
        is_optional: T::IS_OPTIONAL,
        write: Box::new(move |rows| T::array(rows.iter().map(|row| Some(get(row))))),
        read: Box::new(move |row, array, at| T::get(array, at).map(|value| *set(row) = value)),
    }
}

trait Row: Default + Sized + 'static {
    fn columns() -> Vec<Column<Self>>;

    fn fields() -> Vec<(StructField, Field)> {
        let field = |Column { name, types, is_optional, .. }| {
            (StructField::new(name, types.0, is_optional), Field::new(name, types.1, is_optional))
        };
        Self::columns().into_iter().map(field).collect()
    }

    fn encode(rows: &[Self]) -> Vec<ArrayRef> {
        Self::columns().iter().map(|column| (column.write)(rows)).collect()
    }

    /// Other writers choose other encodings of a type, so each column is cast.
    fn decode(batch: &RecordBatch) -> Option<Vec<Self>> {
        let mut rows = Vec::from_iter((0..batch.num_rows()).map(|_| Self::default()));
        for column in Self::columns() {
            let array = cast(batch.column_by_name(column.name)?, &column.types.1).ok()?;
            rows.iter_mut().enumerate().try_for_each(|(at, row)| (column.read)(row, &array, at))?;
        }
        Some(rows)
    }
}

macro_rules! rows {
    ($($row:ty { $($name:literal => [$($field:tt)+]),* $(,)? })*) => {$(
        impl Row for $row {
            fn columns() -> Vec<Column<Self>> {
                vec![$(column($name, |row: &Self| &row.$($field)+, |row| &mut row.$($field)+)),*]
            }
        }
    )*};
}

rows! {
    BronzeRow {
        "seq" => [seq], "epoch" => [epoch], "at" => [at], "type" => [kind], "principal" => [principal],
        "event" => [event], "signature" => [signature],
    }
    SilverRow {
        "memory_id" => [memory_id], "seq" => [seq], "workarea" => [workarea], "kind" => [kind], "tier" => [tier],
        "confidence" => [confidence], "author" => [author], "simulation" => [simulation], "supersedes" => [supersedes],
        "retention" => [retention], "written_at" => [written_at], "promoted_at" => [promoted_at],
        "occurred_at" => [occurred_at], "valid_from" => [valid_from], "valid_until" => [valid_until],
        "attachments" => [attachments], "ciphertext" => [ciphertext],
    }
    GoldRow {
        "day" => [day], "workarea" => [workarea], "simulated" => [simulated],
        "written" => [figures[Written]], "vetoed" => [figures[Vetoed]], "approved" => [figures[Approved]],
        "rejected" => [figures[Rejected]], "promoted" => [figures[Promoted]], "self_signed" => [figures[SelfSigned]],
        "superseded" => [figures[Superseded]], "demoted" => [figures[Demoted]], "expired" => [figures[Expired]],
        "erased" => [figures[Erased]],
    }
}

fn both(table: Table) -> impl Iterator<Item = (StructField, Field)> {
    match table {
        Table::Bronze => BronzeRow::fields(),
        Table::Silver => SilverRow::fields(),
        Table::Gold => GoldRow::fields(),
    }
    .into_iter()
}

/// The table's columns.
pub fn fields(table: Table) -> impl Iterator<Item = StructField> {
    [StructField::new(PARTITION, DeltaType::STRING, false)].into_iter().chain(both(table).map(|(field, _)| field))
}

/// A file's columns, which leave out the partition.
pub fn schema(table: Table) -> SchemaRef {
    Schema::new(both(table).map(|(_, field)| field).collect::<Vec<_>>()).into()
}

pub fn encode(rows: &Rows) -> Result<RecordBatch, ArrowError> {
    match rows {
        Rows::Bronze(rows) => RecordBatch::try_new(schema(Table::Bronze), Row::encode(rows)),
        Rows::Silver(rows) => RecordBatch::try_new(schema(Table::Silver), Row::encode(rows)),
        Rows::Gold(rows) => RecordBatch::try_new(schema(Table::Gold), Row::encode(rows)),
    }
}

pub fn decode(table: Table, batch: &RecordBatch) -> Option<Rows> {
    match table {
        Table::Bronze => Row::decode(batch).map(Rows::Bronze),
        Table::Silver => Row::decode(batch).map(Rows::Silver),
        Table::Gold => Row::decode(batch).map(Rows::Gold),
    }
}
