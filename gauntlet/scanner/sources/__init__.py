"""The sources of walkthroughs. Recordings and examples are only parsed; a document's learner must also send."""
