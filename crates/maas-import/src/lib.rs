//! Reads a Qubership MaaS database.
