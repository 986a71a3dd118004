//! Options that have a name on the command line and in model files.

/// Declares an enum with `NAMES`, `Display`, `FromStr` and serde, all by the given names.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// The names that `from_str` accepts.
            pub const NAMES: &[&str] = &[$($text),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $text,)+
                })
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(name: &str) -> crate::Result<Self> {
                match name {
                    $($text => Ok(Self::$variant),)+
                    _ => Err(crate::Error::InvalidOptions(format!("`{name}` is not one of {}", Self::NAMES.join(", ")))),
                }
            }
        }
    };
}

pub(crate) use named_enum;
