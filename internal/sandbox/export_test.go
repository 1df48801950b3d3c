package sandbox

// StartWithin is [Start] with less patience.
var StartWithin = start
