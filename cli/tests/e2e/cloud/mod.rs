//! S3 and AWS KMS, played by MinIO and moto on loopback, with static credentials.

mod kms;
mod s3;
