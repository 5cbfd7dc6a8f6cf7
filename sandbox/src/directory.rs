//! OpenLDAP.
