"""What both screens do alike. Of a session it knows only `live.link`."""
