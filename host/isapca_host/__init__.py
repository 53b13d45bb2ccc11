"""The laptop side: talk to boards, decode, record, flash and evaluate."""
