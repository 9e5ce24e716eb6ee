//! Lacre's web portal for tenants and operators.
