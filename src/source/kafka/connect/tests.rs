//! Client files in, librdkafka settings out. Nothing here is dialled.
