//! The control plane: tenants, cells and the map.
