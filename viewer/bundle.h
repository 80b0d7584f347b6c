/* The page: index.html, viewer.js and viewer.css. All are empty in a build without the viewer. */
#pragma once

extern const char dw_viewer_html[], dw_viewer_script[], dw_viewer_style[];
