"""What observed and recorded calls leave in the journal, and the ways to read it."""
