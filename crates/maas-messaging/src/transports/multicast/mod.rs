use std::sync::Arc;

use crate::transport::{Properties, Transport};
use crate::{Error, Result};

pub fn create(_: &mut Properties) -> Result<Arc<dyn Transport>> {
    Err(Error::Config("not written yet".into()))
}
