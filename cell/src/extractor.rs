//! The text extractor, as a cell's plugin.

use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use oml_app::ports::{self, Reading};

pub struct Extractor(pub oml_extract::Extractor);

#[async_trait]
impl ports::Extractor for Extractor {
    fn name(&self) -> &str {
        oml_extract::Extractor::NAME
    }

    async fn extract(
        &self,
        media_type: &str,
        file: BoxStream<'static, io::Result<Bytes>>,
        sink: &mut (dyn for<'a> FnMut(&'a str) + Send),
    ) -> io::Result<Reading> {
        Ok(match self.0.extract(media_type, file, sink).await? {
            oml_extract::Reading::Text => Reading::Text,
            oml_extract::Reading::NoText => Reading::NoText,
            oml_extract::Reading::Unreadable => Reading::Unreadable,
        })
    }
}
