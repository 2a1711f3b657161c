"""The server behind ``imkern label``. Its modules import the models late, so that pictures show before those load."""
