"""After Dobrescu, Argyraki and Ratnasamy, "Toward Predictable Performance in Software
Packet-Processing Platforms": how much flows slow each other through the last-level cache."""
