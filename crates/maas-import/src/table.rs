//! The tables of the old database. Each row is read as JSON, so one that has the wrong shape fails alone.

use serde::de::DeserializeOwned;

#[derive(Debug)]
pub(crate) struct Table {
    pub name: &'static str,
    /// The column that rows are sorted by, and by which a remark names one.
    pub key: &'static str,
    /// Each field, with the SQL that gives it.
    pub fields: &'static [(&'static str, &'static str)],
}

impl Table {
    /// Gives each row's key and JSON.
    pub(crate) fn query(&self) -> String {
        let Self { name, key, fields } = self;
        let fields: Vec<_> = fields.iter().map(|(field, sql)| format!("'{field}', {sql}")).collect();
        let row = format!("json_build_object({})::text", fields.join(", "));
        format!("SELECT coalesce(t.{key}::text, '') AS label, {row} FROM {name} t ORDER BY t.{key}")
    }
}

pub(crate) trait Row: DeserializeOwned {
    const TABLE: &'static Table;
}

/// Declares the rows that a module reads, and `TABLES`. A field is the column of its name, unless it is given SQL.
/// Null is the default of its type.
macro_rules! rows {
    ($($row:ident from $table:literal by $key:literal { $($field:ident: $kind:ty $(= $sql:expr)?,)+ })+) => {
        $(
            #[derive(Default, serde::Deserialize)]
            #[serde(default)]
            struct $row {
                $($field: $kind,)+
            }

            impl $crate::table::Row for $row {
                const TABLE: &'static $crate::table::Table = &$crate::table::Table {
                    name: $table,
                    key: $key,
                    fields: &[$((stringify!($field), [$($sql,)? concat!("t.", stringify!($field))][0]),)+],
                };
            }
        )+

        pub(crate) const TABLES: &[&$crate::table::Table] = &[$(<$row as $crate::table::Row>::TABLE),+];
    };
}

pub(crate) use rows;
