"""Works out from recorded decisions whom each operating point would turn away."""
