use std::sync::Arc;

use crate::hub::Environment;
use crate::transport::{Properties, Transport};
use crate::{Error, Result};

pub fn create(_: &mut Properties, _: &Environment) -> Result<Arc<dyn Transport>> {
    Err(Error::Config("not written yet".into()))
}
