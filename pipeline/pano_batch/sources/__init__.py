"""Where videos and photos come from: lists, folders, object stores and yt-dlp."""
