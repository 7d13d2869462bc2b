"""One module for each file format; `questions`, `facts` and `vectors` choose among them."""
