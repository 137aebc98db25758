"""Step 5: tables in four formats, the HTML page, and the folder that holds them."""
