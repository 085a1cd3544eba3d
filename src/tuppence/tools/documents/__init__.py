"""Reading PDF, Word, Excel and image files, for attachments, Read and batches."""
