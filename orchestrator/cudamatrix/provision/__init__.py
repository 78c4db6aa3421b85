"""Downloads, images and volumes: from what a cell asks for to a container that can be started."""
