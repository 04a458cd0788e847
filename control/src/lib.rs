//! The control plane: which cell owns which tenant.
